/* run: builds a guest, boots it in QEMU, and runs one command there. */
#pragma once

#include "base/clock.h"
#include "job/job.h"

/* The codes of the failures that have an exit status of their own. */
#define CODE_TIMED_OUT "timed-out"
#define CODE_NOT_EXECUTABLE "command-not-executable"
#define CODE_NOT_FOUND "command-not-found"

/* In an interactive shell, Ctrl-] gives up on the guest. */
#define RUN_ESCAPE_KEY '\035'

struct run_request {
	string_array command; /* with none, a shell */
	const char *kernel;   /* NULL for an installed one */
	string_array kernel_arguments, qemu_arguments;
	uint64_t timeout_seconds; /* 0 for none */
};

/* The terminal on descriptor 0, for an interactive shell. */
struct run_terminal {
	const char *type; /* as $TERM has it */
	unsigned rows, columns;
	void (*make_raw)(void); /* called when the guest is ready for keys */
};

struct run_outcome {
	int status;    /* the command's, or 128 plus the signal that has ended it */
	char *console; /* if the guest has given no status: the last lines of its kernel and QEMU */
};

void run_outcome_cleanup(struct run_outcome *outcome);

/*
 * The command gets descriptors 0, 1 and 2. `terminal` may be NULL. Fails with -EPIPE if nobody
 * reads the output any more, for which SIGPIPE must be ignored. Call it on the main thread.
 */
int job_run(const struct request *request, const struct run_request *run,
	    const struct run_terminal *terminal, const struct env *env, struct run_outcome *outcome,
	    struct error *err);

/* Stops QEMU, if there is one, and waits until it has gone. Safe in a signal handler. */
void run_stop_qemu(void);
