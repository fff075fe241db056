/* Telling filesystems apart, where each subvolume of a Btrfs has a device number of its own. */
#pragma once

#include <sys/stat.h>

#include "base/scope.h"

/* A zeroed one holds no file. */
struct filesystem {
	dev_t dev;
	bool is_btrfs;
	int id;
};

struct filesystem filesystem_of(const char *path);
/* `st` is that of `path`, which is not opened. */
bool filesystem_holds(const struct filesystem *filesystem, const char *path, const struct stat *st);
