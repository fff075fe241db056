/* One version of a mounted archive. Reference-counted, and safe from any thread. */
#pragma once

#include <pthread.h>

#include "mount/live/snapshot.h"

struct generation {
	atomic_uint references;
	uint64_t number; /* from 1 */
	time_t mtime;
	struct layout *layout;

	pthread_mutex_t lock;
	unsigned pins;
	struct file_image snapshot; /* steady while the caller has a pin */
};

int generation_new(struct plan *plan, const struct layout_options *options, uint64_t number,
		   time_t mtime, struct generation **result, struct error *err);
struct generation *generation_hold(struct generation *generation);
void generation_release(struct generation *generation);
DEFINE_AUTO(generation, generation_release)

/*
 * The first pin makes a snapshot in `folder` or, given NULL, where the rules say. The last unpin
 * drops it.
 */
int generation_pin(struct generation *generation, const char *folder, struct pin_rules *rules,
		   const struct copy_options *options, struct error *err);
void generation_unpin(struct generation *generation);
