/* Keeps a generation current with its sources. Safe from any thread. */
#pragma once

#include "mount/live/generation.h"
#include "mount/live/mtimes.h"

enum refresh {
	REFRESH_WATCH,
	REFRESH_SCAN,
	REFRESH_NEVER,
	REFRESH_FOLDERS,
};

struct live_options {
	const struct recipe *recipe; /* borrowed */
	struct mtimes *mtimes;       /* borrowed */
	struct generation_options generation;
	enum refresh refresh;
	const char *each; /* the folder of --each, which no common source may hold; or NULL */
	struct diagnostics *diagnostics;
};

struct live_status {
	enum refresh refresh; /* as it is now, after any fallback */

	uint64_t generation, entries, size; /* of the last generation that was good */
	uint64_t scans;                     /* of the whole of the sources */
	int64_t settled;                    /* nanoseconds spent waiting for timestamps */
	struct generation *current;         /* held, unless the sources are broken */
	struct plan *plan;  /* held with it; its warnings may be newer than the generation's */
	char *private_file; /* what makes the archive private, or NULL */
	struct error error; /* why the sources are broken, if they are */
};

struct live;

/* Loads the first generation. */
int live_new(const struct live_options *options, struct live **result, struct error *err);
/*
 * For the recipe with one more source, which is looked at anew each time. Loads nothing yet.
 * `common` is of the recipe alone, or NULL if that is empty. Borrows `common` and `last`.
 * NULL without memory.
 */
struct live *live_new_over(const struct live_options *options, struct live *common,
			   const struct source *last);
void live_free(struct live *live);
DEFINE_AUTO(live, live_free)

/*
 * Holds a generation with every change that ended before this call. Failures are warned of. Fails
 * instead of waiting for another caller who is stuck in the last source.
 */
int live_current(struct live *live, struct generation **result);
/* Holds the last good generation, without looking for changes; NULL if that has been let go. */
struct generation *live_latest(struct live *live);
/*
 * Frees all but a digest, by which the next generation keeps its version if it is the same. Does
 * nothing if a refresh is under way. Only for live_new_over().
 */
void live_rest(struct live *live);
/*
 * Says that a client has been given an empty common half. The host stays whole for a while, since
 * that client is about to ask for the other.
 */
void live_stay_whole(struct live *live);
/* If the next generation has found no room, lets go of the last, which is out of date. */
void live_make_room(struct live *live);
/* Says that a source differs from what this generation recorded, so that all are scanned. */
void live_distrust(struct live *live, const struct generation *generation);
/* Refreshes first. `status` is to be cleaned up even after -ENOMEM. */
int live_status(struct live *live, struct live_status *status);
void live_status_cleanup(struct live_status *status);
