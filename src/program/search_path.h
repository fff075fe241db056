/* Lists of folders with colons between them, as $PATH and an RPATH are. */
#pragma once

#include "base/scope.h"

/* Copies the next folder that is not empty and fits, and moves *rest on. *rest may be NULL. */
bool search_path_next(const char **rest, char folder[PATH_MAX]);
bool search_path_has(const char *path, const char *folder);
/* Puts a slash and `name` behind a folder. False if the folder is relative, or they do not fit. */
bool search_path_append(char folder[PATH_MAX], const char *name);
