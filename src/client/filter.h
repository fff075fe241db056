/* The seccomp filter of `vcpio exec`, which hands clone and copy calls to a supervisor. */
#pragma once

#include <linux/seccomp.h>

#include "base/scope.h"

/* Filters this process for good. Returns the listener, or -EBUSY if there is one already. */
int filter_install(void);

enum call_kind {
	CALL_COPY_FILE_RANGE,
	CALL_CLONE,
	CALL_CLONE_RANGE,
};

enum call_kind filter_call_kind(const struct seccomp_data *call);
