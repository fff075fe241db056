/* GRUB does not replay the XFS journal. Freezing and thawing writes it back. */
#pragma once

#include "base/error.h"

enum freeze {
	FREEZE_AUTO,
	FREEZE_ALWAYS,
	FREEZE_NEVER,
};

/* Returns 1 if the filesystem of `folder` is to be frozen, 0 if not, or refuses to guess. */
int freeze_decide(const char *folder, enum freeze choice, struct error *err);

/* Returns 1 if it was frozen and thawed, or warns and returns 0 where that is not possible. */
int freeze_and_thaw(const char *folder, warn_fn warn, struct error *err);
/* False if freeze_and_thaw() is sure to lack the privilege. */
bool freeze_is_permitted(void);
