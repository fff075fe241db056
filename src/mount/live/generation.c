#include "mount/live/generation.h"

#include "base/threads.h"

/* The images of a pin are empty until it is taken, and may be in another thread's hands. */
static int join(struct generation *generation, enum way way)
{
	const struct image *first = generation_image(generation->common),
			   *second = generation->own[WAY_LIVE];
	struct joined_image *joined = &generation->joined[way];

	if (joined_image_add(joined, (struct piece){ .image = first, .size = first->size }) < 0 ||
	    joined_image_add(
		    joined,
		    (struct piece){ .at = first->size, .image = second, .size = second->size }) < 0)
		return -ENOMEM;
	joined->pieces.items[0].image = generation->common->own[way];
	joined->pieces.items[1].image = generation->own[way];
	joined->image.entries = first->entries + second->entries;
	joined->image.is_unaligned = second->is_unaligned;
	joined->image.misfit_blocks = first->misfit_blocks | second->misfit_blocks;
	generation->whole[way] = &joined->image;
	return 0;
}

int generation_new(struct plan *plan, struct generation *common,
		   const struct generation_options *options, struct generation **result,
		   struct error *err)
{
	struct generation *generation = *result = malloc(sizeof(*generation));
	const struct image *image;
	int r;

	if (!generation)
		return error_memory(err);
	*generation = (struct generation){ .references = 1,
					   .common = common ? generation_hold(common) : NULL,
					   .lock = PTHREAD_MUTEX_INITIALIZER,
					   .pin = PIN_INIT };
	r = layout_new(plan, &options->layout, &generation->layout, err);
	if (r == 0 && options->store)
		r = packed_make(&generation->packed, options->store, generation->layout, err);
	if (r < 0)
		return r;
	image = options->store ? &generation->packed.joined.image : &generation->layout->image;
	generation->backed = backed_image_of(image, &generation->pin.snapshot.source);
	generation->own[WAY_LIVE] = image;
	generation->own[WAY_PINNED] = &generation->pin.joined.image;
	generation->own[WAY_BACKED] = &generation->backed.image;
	for (enum way way = 0; way < WAY_COUNT; way++) {
		generation->whole[way] = generation->own[way];
		if (generation->common && join(generation, way) < 0)
			return error_memory(err);
	}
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
	for (enum way way = 0; way < WAY_COUNT; way++)
		joined_image_cleanup(&generation->joined[way]);
	pin_cleanup(&generation->pin);
	packed_cleanup(&generation->packed);
	layout_free(generation->layout);
	generation_release(generation->common);
	free(generation);
}

/* The caller holds the lock. */
static void drop_idle_pin(struct generation *generation)
{
	if (generation->pins == 0 &&
	    (!generation->layout->plan->is_common || generation->is_retired))
		pin_cleanup(&generation->pin);
}

/* Whoever has the lock may be making a large snapshot, and drops that in the end. */
void generation_retire(struct generation *generation)
{
	if (!generation)
		return;
	generation->is_retired = true;
	if (pthread_mutex_trylock(&generation->lock) != 0)
		return;
	drop_idle_pin(generation);
	pthread_mutex_unlock(&generation->lock);
}

int generation_pin(struct generation *generation, const char *folder, struct pin_rules *rules,
		   const struct copy_options *options, struct error *err)
{
	LOCKED(&generation->lock);
	int r = generation->pin.joined.image.size > 0
			? 0
			: pin_take(&generation->pin, generation->layout, folder, rules, options,
				   err);

	generation->pins += r == 0;
	if (r < 0)
		pin_cleanup(&generation->pin);
	return r;
}

void generation_unpin(struct generation *generation)
{
	LOCKED(&generation->lock);

	generation->pins--;
	drop_idle_pin(generation);
}
