/* The process that waits in a filtered call. Failures are negative errnos. */
#pragma once

#include <seccomp.h>

#include "base/scope.h"

struct caller {
	int listener;
	struct seccomp_notif call;
	int pidfd, memory; /* -1 until they are needed */
	pid_t proc_id;     /* what /proc calls it; 0 until that is needed */
};

/* Whether it still waits; only then did its process id mean what we took it to. */
bool caller_is_waiting(const struct caller *caller);
/* What /proc calls it. */
pid_t caller_proc_id(struct caller *caller);
/* Returns our own descriptor for the same open file. */
int caller_fetch_fd(struct caller *caller, uint64_t number);
int caller_read(struct caller *caller, uint64_t address, void *buffer, size_t size);
int caller_write(struct caller *caller, uint64_t address, const void *buffer, size_t size);
/* Also true if that cannot be told. */
bool caller_has_size_limit(struct caller *caller);

/*
 * Returns run(context), called with no more rights than the caller has; or a negative errno,
 * without the call. Those rights may not reach the caller itself, so fetch and read first.
 */
int caller_run_as(struct caller *caller, int (*run)(void *), void *context);

/* Each call gets one of these. */
bool caller_answer(const struct caller *caller, int64_t result);
void caller_let_through(const struct caller *caller);

void caller_cleanup(struct caller *caller);
