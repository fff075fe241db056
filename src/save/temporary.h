/*
 * The names that a run has in a folder only while it works. A run holds a lock on each such file,
 * so that another can tell what a killed one has left. Only the main thread may use these.
 */
#pragma once

#include <signal.h>

#include "source/spool.h"

#define TURN_NAME TEMPORARY_PREFIX "turn"

/* Must not be moved while it has a name. */
struct temporary {
	int folder;    /* borrowed */
	char name[40]; /* "" while there is none */
	struct temporary *next;
};

/* Chooses a name that has never been used, for the caller to create with signals held. */
void temporary_choose(struct temporary *temporary);
/* Gives the file another such name. */
int temporary_rename(struct temporary *temporary);
/* For when the name has been renamed or could not be created. */
void temporary_forget(struct temporary *temporary);
void temporary_remove(struct temporary *temporary, bool syncs);

/* Opens `name`, and marks it as in use until the descriptor is closed. */
int temporary_hold(int folder, const char *name);
/* The right to replace files in one folder, which only one run has at a time. Must not be moved. */
struct turn {
	struct temporary name;
	int fd;
	bool is_taken, syncs;
};

/* Waits for the turn in the folder of `path`, unless `turn` is taken already. It starts zeroed. */
int turn_take(struct turn *turn, const char *path, bool syncs, struct error *err);
void turn_cleanup(struct turn *turn);

/* Removes what killed runs have left. */
void temporary_sweep(int folder);
/* For a signal handler that is about to end the process: removes all of this run's names. */
void temporary_abandon(void);

struct held_signals {
	sigset_t before;
};
struct held_signals signals_hold(void);
void held_signals_cleanup(struct held_signals *held);

/* Puts off every signal until the end of the scope. */
#define SIGNALS_HELD                                                                               \
	AUTO(held_signals) __attribute__((unused)) struct held_signals held_ = signals_hold()
