/* Running another program, without a shell. Any thread may do so, also a mount's. */
#pragma once

#include "base/array.h"
#include "base/error.h"

struct child {
	const char *const *arguments; /* ends with NULL; the first is looked for in $PATH */
	/* Optional, and ends with NULL. "NAME=VALUE" sets a variable, "PREFIX" drops all such. */
	const char *const *environment;
	const char *folder; /* optional; where it starts */
	int streams[3];     /* borrowed, for its descriptors 0, 1 and 2; -1 stands for /dev/null */
};

/* The child has no signal blocked, and dies of SIGPIPE. child_wait() must follow. */
int child_start(const struct child *child, pid_t *pid);
/* Returns a status as that of waitpid(), which is 0 for success. */
int child_wait(pid_t pid);

/*
 * Runs a program in "/" in the C locale and with no width to wrap its lines to. Appends its
 * output and an uncounted NUL. Fails with -ENOPKG if the program is not installed, and with its own
 * words if it fails.
 */
int child_output(const char *const *arguments, byte_array *output, struct error *err);
