/*
 * A new file on its way to a name. Whatever fails, and wherever the power is cut, the name leads
 * to the whole old file or the whole new one. A run holds a lock on each file that has a temporary
 * name, so that another can tell what a killed one has left. Only the main thread publishes.
 */
#pragma once

#include <signal.h>

#include "save/target.h"
#include "source/spool.h"

#define TURN_NAME TEMPORARY_PREFIX "turn"

/* A name that a run has in a folder only while it works. Must not be moved while it has one. */
struct temporary {
	int folder;    /* borrowed */
	char name[40]; /* "" while there is none */
	struct temporary *next;
};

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

/* The right to replace files in one folder, which only one run has at a time. Must not be moved. */
struct turn {
	struct temporary name;
	int fd;
	bool is_taken, syncs;
};

/* Waits for the turn in the folder of `path`, unless `turn` is taken already. It starts zeroed. */
int turn_take(struct turn *turn, const char *path, bool syncs, struct error *err);
void turn_cleanup(struct turn *turn);

enum placing {
	PLACED_NOT,
	PLACED_NEW,
	PLACED_BY_EXCHANGE, /* the old file has the temporary name, and can be put back */
	PLACED_FOR_GOOD,
};

struct publish {
	const struct target *target; /* borrowed; may change within its folder until the commit */
	int folder;
	int fd;        /* the new file, to be filled */
	int displaced; /* the old one, once it has lost its name */
	bool syncs;
	bool can_link; /* it was made without a name, and can be given several */
	enum placing placing;
	struct temporary temporary;
};

/* Opens the folder, but changes nothing in it. */
int publish_new(const struct target *target, bool syncs, struct publish **result,
		struct error *err);
/* Makes the new file, with mode 0600. */
int publish_create(struct publish *publish, struct error *err);
/* Takes the finished file of `other`, which can_link, to give it a second name. */
int publish_adopt(struct publish *publish, const struct publish *other, struct error *err);

/* After a failure, `placing` tells whether the name has been replaced all the same. */
int publish_commit(struct publish *publish, struct error *err);
/* Undoes the commit, if there was one. Signals must be held. Returns false if it cannot. */
bool publish_take_back(struct publish *publish);
/* Discards whichever of the two files does not have the name. */
void publish_free(struct publish *publish);
