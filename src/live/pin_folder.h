/* Where the snapshots of --pin are made. */
#pragma once

#include "image/layout.h"

/* Checks `given` or, if that is NULL, finds a folder; warns if snapshots there will be copies. */
int pin_folder_choose(const struct layout *layout, const char *given, warn_fn warn, char **folder,
		      struct error *err);

/* Returns a descriptor for a new file without a name, or a negative errno. */
int pin_folder_create(const char *folder);
