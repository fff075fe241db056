/*
 * One version of a mounted archive. Under --each it is mostly of two halves: a generation of the
 * common sources, which all hosts share, and the host's own. Reference-counted, and safe from any
 * thread.
 */
#pragma once

#include "mount/live/packed.h"
#include "mount/live/snapshot.h"

/* Where the data of the files comes from. Only the first can be used without a pin. */
enum way {
	WAY_LIVE,
	WAY_PINNED, /* from the snapshots */
	WAY_BACKED, /* from the sources, whose blocks can be shared, or else from the snapshots */
	WAY_COUNT,
};

struct generation {
	atomic_uint references;
	uint64_t number; /* from 1 */
	time_t mtime;
	struct layout *layout; /* of its own half */
	/* Held, and NULL unless it is a host's. It is the shared one if the plan is a host's half.
	 */
	struct generation *common;
	const struct image *own[WAY_COUNT], *whole[WAY_COUNT];
	atomic_bool is_retired; /* a later one has taken its place */

	struct packed packed;
	struct backed_image backed;
	struct joined_image joined[WAY_COUNT];

	pthread_mutex_t lock; /* of the rest, which is steady while the caller has a pin */
	unsigned pins;
	struct pin pin;
};

struct generation_options {
	struct layout_options layout;
	struct chunk_store *store; /* NULL to leave it raw */
};

/* Holds `common`, which may be NULL. *result is to be released even after a failure. */
int generation_new(struct plan *plan, struct generation *common,
		   const struct generation_options *options, struct generation **result,
		   struct error *err);
struct generation *generation_hold(struct generation *generation);
void generation_release(struct generation *generation);
DEFINE_AUTO(generation, generation_release)
/* Accepts NULL. */
void generation_retire(struct generation *generation);

static inline const struct image *generation_image(const struct generation *generation)
{
	return generation->whole[WAY_LIVE];
}

/* The generation of the common sources that it begins with, or NULL. */
static inline struct generation *generation_shared_half(const struct generation *generation)
{
	return generation->layout->plan->is_host_half ? generation->common : NULL;
}

static inline const struct stack *generation_stack(const struct generation *generation)
{
	return generation->layout->plan->tree->stack;
}

/*
 * Pins its own half, which must be raw. The first pin makes a snapshot in `folder` or, given NULL,
 * where the rules say. The last unpin drops that, but a common one stays until it is retired.
 */
int generation_pin(struct generation *generation, const char *folder, struct pin_rules *rules,
		   const struct copy_options *options, struct error *err);
void generation_unpin(struct generation *generation);
