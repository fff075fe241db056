/* What a path given for output turns out to be. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

struct target {
	const char *label;
	/* A file to replace or create, with symlinks followed... */
	char *path;
	bool exists;
	struct stat st;
	/* ...or, if this is not -1, something to write into: a device, a pipe, /dev/stdout. */
	int stream;
};

#define TARGET_INIT                                                                                \
	{                                                                                          \
		.stream = -1                                                                       \
	}

/* "-" is standard output. Borrows `label`. */
int target_open(const char *label, struct target *target, struct error *err);
/* The same, but refuses anything but a file, without opening it. */
int target_find_file(const char *label, struct target *target, struct error *err);
void target_cleanup(struct target *target);
