/* Where a command's spool goes, and where it looks for twins. */
#pragma once

#include "cli/settings.h"

/* Before any source is added. `output` is the folder that the result goes to, or NULL. */
int places_settle(struct settings *settings, const char *output, struct error *err);
/* For a command that saves the archive of `plan`; `output` is as above. */
void places_warn_if_twins_are_vain(const struct settings *settings, const struct plan *plan,
				   const char *output);
/* Makes *path canonical, since a daemon leaves the working directory. It must be a folder. */
int places_resolve_folder(struct settings *settings, const char **path, struct error *err);
