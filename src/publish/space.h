/* What a saved file costs, once the spool and the file that it replaces have gone. */
#pragma once

#include "publish/fill.h"

/* Completes the report, if that is wanted. `fd` is on the new file's filesystem. */
void space_count(const struct fill *fill, const struct target *target, int fd);
