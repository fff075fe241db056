/*
 * The order in which a file, its name and its removal must reach the disk. A journal keeps that
 * order by itself. FAT has none, and keeps a file's size and first cluster with its name, which it
 * writes when the file is synced and not when the folder is. All return a negative errno.
 */
#pragma once

#include "base/scope.h"

bool filesystem_is_fat(int fd);

/* Makes the bytes of a new file in `folder` durable, before it gets its final name. */
int durable_contents(int folder, int fd);
/*
 * Makes a rename durable. `fd` has got the name, and `displaced` has lost it and must not have been
 * closed since. Either is -1 if the file has no part in that, as one made with O_TMPFILE has not.
 */
int durable_rename(int folder, int fd, int displaced);
/* Removes a name so that it is never left on the disk leading to freed space. */
int durable_remove(int folder, const char *name, bool syncs);
