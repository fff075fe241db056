/* What identifies one version of a file. */
#pragma once

#include <sys/stat.h>

#include "base/scope.h"

struct stamp {
	uint64_t dev, ino, size;
	int64_t mtime, ctime; /* nanoseconds */
};

struct stamp stamp_of(const struct stat *st);
bool stamp_equal(const struct stamp *a, const struct stamp *b);

/*
 * Timestamps advance in steps, so a second change within one step leaves the stamp as it was.
 * Waits until any further change must alter `ctime`, and returns the nanoseconds that took.
 */
int64_t stamp_settle(int64_t ctime);
