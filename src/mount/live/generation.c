#include "mount/live/generation.h"

#include "base/threads.h"

int generation_new(struct plan *plan, const struct layout_options *options, uint64_t number,
		   time_t mtime, struct generation **result, struct error *err)
{
	struct source_file snapshot = { .path = "the pinned snapshot", .fd = -1, .steady = true };
	AUTO_FREE struct generation *generation = malloc(sizeof(*generation));
	struct layout *layout;
	int r = generation ? layout_new(plan, options, &layout, err) : error_memory(err);

	if (r < 0)
		return r;
	snapshot.stamp.size = layout->image.size;
	*generation = (struct generation){ .references = 1,
					   .number = number,
					   .mtime = mtime,
					   .layout = layout,
					   .lock = PTHREAD_MUTEX_INITIALIZER,
					   .snapshot = file_image_of(&snapshot) };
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
	fd_cleanup(&generation->snapshot.source.fd);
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
		generation->snapshot.source.fd = r;
	}
	generation->pins++;
	return 0;
}

void generation_unpin(struct generation *generation)
{
	LOCKED(&generation->lock);

	if (--generation->pins == 0)
		fd_cleanup(&generation->snapshot.source.fd);
}
