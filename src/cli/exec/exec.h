/*
 * Running a command whose clones of mounted archives work. There are three processes:
 *
 *   front       what the user started; stands for the command, and ends when that does
 *   supervisor  its child; serves the calls until the last filtered process has gone
 *   command     the supervisor's child, since Yama lets only ancestors fetch descriptors
 */
#pragma once

#include <signal.h>

#include "base/diagnostics.h"

struct exec_request {
	char **argv;
	struct diagnostics *diagnostics;
	/* In the command's process, if it cannot be executed. Returns its exit status. */
	int (*failed)(const char *program, int code);
};

/* Sets *status as waitpid() would. Closes the caller's descriptors, and blocks its signals. */
int exec_run(const struct exec_request *request, int *status, struct error *err);

/* Between the files of this module. */

/*
 * The supervisor's life. `front` carries signal numbers in; and out, the command's status, or a
 * negative errno if the supervisor has to give up.
 */
_Noreturn void supervisor_run(const struct exec_request *request, int front, const sigset_t *mask);
