/* Looking a name up as if a folder were the root. */
#pragma once

#include "source/rules.h"

/*
 * Follows every symlink, and never leaves `root`, which is canonical. Gives the canonical path, and
 * opens nothing. What the rules leave out does not exist. Returns a negative errno and no message.
 */
int resolve_inside(const char *root, const char *name, const struct rules *rules,
		   char path[PATH_MAX], struct stat *st);
