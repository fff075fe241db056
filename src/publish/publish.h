/* Replacing a file atomically: whatever fails, it is wholly old or wholly new. */
#pragma once

#include "publish/target.h"

struct publish {
	const struct target *target;
	int folder;
	int fd;             /* the new file, to be filled */
	char temporary[40]; /* its name so far, or "" while it has none */
	struct publish *outer;
};

#define PUBLISH_INIT                                                                               \
	{                                                                                          \
		.folder = -1, .fd = -1                                                             \
	}

/* Opens the folder, and makes the new file with mode 0600. */
int publish_begin(struct publish *publish, const struct target *target, struct error *err);
/* Removes what killed runs have left in the folder. */
void publish_sweep(const struct publish *publish);
/* On failure the old file is in place. */
int publish_commit(struct publish *publish, bool syncs, struct error *err);
/* Discards the new file unless it was committed. Nested ones end in reverse order. */
void publish_cleanup(struct publish *publish);

/* For a signal handler that is about to end the process: removes any temporary names. */
void publish_abandon(void);
