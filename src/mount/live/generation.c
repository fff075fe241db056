#include "mount/live/generation.h"

#include "base/threads.h"

int generation_new(struct plan *plan, const struct layout_options *options, struct version version,
		   struct generation **result, struct error *err)
{
	AUTO(generation) struct generation *generation = calloc(1, sizeof(*generation));
	int r;

	if (!generation)
		return error_memory(err);
	atomic_init(&generation->references, 1);
	pthread_mutex_init(&generation->lock, NULL);
	generation->number = version.number;
	generation->mtime = version.mtime;
	generation->snapshot =
		(struct source_file){ .path = "the pinned snapshot", .fd = -1, .steady = true };
	r = layout_new(plan, options, &generation->layout, err);
	if (r < 0)
		return r;
	generation->snapshot.stamp.size = generation->layout->image.size;
	*result = TAKE(generation);
	return 0;
}

struct generation *generation_hold(struct generation *generation)
{
	atomic_fetch_add(&generation->references, 1);
	return generation;
}

void generation_release(struct generation *generation)
{
	if (!generation || atomic_fetch_sub(&generation->references, 1) > 1)
		return;
	fd_cleanup(&generation->snapshot.fd);
	layout_free(generation->layout);
	free(generation);
}

int generation_pin(struct generation *generation, const char *folder, struct pin_rules *rules,
		   const struct copy_options *options, struct error *err)
{
	const struct layout *layout = generation->layout;
	LOCKED(&generation->lock);

	if (generation->pins == 0) {
		struct snapshot_place place;
		int r = folder ? 0 : snapshot_place_for_pins(layout, rules, &place, err);

		if (r == 0)
			r = snapshot_take(&layout->image, folder ?: place.path, SNAPSHOT_FOR_PIN,
					  options, err);
		if (r < 0)
			return r;
		generation->snapshot.fd = r;
	}
	generation->pins++;
	return 0;
}

void generation_unpin(struct generation *generation)
{
	LOCKED(&generation->lock);

	if (--generation->pins == 0)
		fd_cleanup(&generation->snapshot.fd);
}
