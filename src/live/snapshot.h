/*
 * A snapshot is a real file with the bytes of one generation, which shares the sources' blocks.
 * --pin reads from one that never gets a name; reflink/ leads to one that does.
 */
#pragma once

#include "copy/copy.h"

enum snapshot_use {
	SNAPSHOT_FOR_PIN,
	SNAPSHOT_TO_NAME,
};

/* Why a snapshot in `folder` would not share blocks: an enum reason, or a negative errno. */
int snapshot_try(const struct image *image, const char *folder, enum snapshot_use use);
/* Returns a descriptor for a whole snapshot, still without a name. */
int snapshot_take(const struct image *image, const char *folder, enum snapshot_use use,
		  const struct copy_options *options, struct error *err);
