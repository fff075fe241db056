/* The seccomp filter of `vcpio exec`, which hands clone and copy calls to a supervisor. */
#pragma once

#include <linux/seccomp.h>

#include "base/scope.h"

/* Filters this process for good. Returns the listener, or -EBUSY if there is one already. */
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
