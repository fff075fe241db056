/* What a path given for output turns out to be. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

struct target {
	const char *label;
	char *path; /* of a file to replace or create, with symlinks followed; NULL for a stream */
	int stream; /* a device, a pipe or a descriptor to write into; -1 for a file */
	bool exists;
	struct stat st;
	bool is_to_be_emptied; /* the stream was opened by name, and has not been truncated yet */
};

#define TARGET_INIT                                                                                \
	{                                                                                          \
		.stream = -1                                                                       \
	}

/* "-" is standard output. Borrows `label`. */
int target_open(const char *label, struct target *target, struct error *err);
/* As target_open(), but refuses anything other than a file, without opening it. */
int target_find_file(const char *label, struct target *target, struct error *err);
void target_cleanup(struct target *target);
