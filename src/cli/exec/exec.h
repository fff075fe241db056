/*
 * Running a command whose clones of mounted archives work. There are three processes:
 *
 *   front       what the user started; stands for the command, and ends when that does
 *   supervisor  its child; serves the calls until the last filtered process has gone
 *   command     the supervisor's child, since Yama lets only ancestors fetch descriptors
 */
#pragma once

#include <linux/seccomp.h>
#include <signal.h>

#include "base/scope.h"

/*
 * The supervisor's life. `front` carries signal numbers in; and out, the command's status, or a
 * negative errno if the supervisor has to give up.
 */
_Noreturn void supervisor_run(char **argv, int front, const sigset_t *mask);

/*
 * Takes one call from the listener. A thread answers it if its source is a mounted archive, and
 * otherwise lets it through. Returns a negative errno if no more calls can be taken.
 */
int serve_next_call(int listener);

/*
 * Gives this process, for good, a seccomp filter that hands clone and copy calls to a listener.
 * Returns the listener, or -EBUSY if there is one already.
 */
int filter_install(void);

/* A call that the kernel would refuse, and that a supervisor of ours answers with this number. */
#define FILTER_GREETING 0x76637069 /* "vcpi" */
/* Whether the listener that this process is under is that of a `vcpio exec`. */
bool filter_is_ours(void);

enum call_kind {
	CALL_COPY_FILE_RANGE,
	CALL_CLONE,
	CALL_CLONE_RANGE,
	CALL_GREETING,
};

enum call_kind filter_call_kind(const struct seccomp_data *call);
