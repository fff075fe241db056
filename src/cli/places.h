/* Where a command's spool goes, and where it looks for twins. */
#pragma once

#include "cli/settings.h"

/* Before any source is added. `output` is the folder that the result goes to, or NULL. */
int places_settle(struct settings *settings, const char *output, struct error *err);
/*
 * Warns if --share-with can save nothing or, with --if-smaller, fails. `output` is as above.
 * Without a `plan` it fails on what is known before any source is read, and warns of nothing.
 */
int places_judge_twins(const struct settings *settings, const struct plan *plan,
		       const struct target *target, const char *output, struct error *err);
/* Makes *path canonical, since a daemon leaves the working directory. It must be a folder. */
int places_resolve_folder(struct settings *settings, const char **path, struct error *err);
