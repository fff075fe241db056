#include "source/store.h"

#include "image/range.h"

/* The spool's size is known last, so it gets a place that is larger than any. */
#define SPOOL_ROOM (4096 * GIB)
#define SOLO_SIZE_LEAST (16 * KIB)

void store_cleanup(struct store *store)
{
	joined_image_cleanup(&store->data);
	spool_free(store->spool);
	array_each(solo, &store->solos)
		spool_free(*solo);
	free(store->solos.items);
	free(store->twins.items);
	table_cleanup(&store->differing);
	arena_cleanup(&store->arena);
}

void storer_cleanup(struct storer *storer)
{
	if (storer->store)
		candidate_cleanup(&storer->candidate);
}

/* Every piece starts on a block, so that an offset tells whether its data can be shared. */
static int add_piece(struct store *store, const struct image *image, uint64_t size,
		     struct error *err)
{
	struct piece piece = { .at = round_up(store->data.image.size, BLOCK_MOST),
			       .image = image,
			       .size = size };

	return joined_image_add(&store->data, piece) < 0 ? error_memory(err) : 0;
}

int store_add_image(struct store *store, const struct image *image, uint64_t *offset,
		    struct error *err)
{
	*offset = round_up(store->data.image.size, BLOCK_MOST);
	return add_piece(store, image, image->size, err);
}

int storer_init(struct storer *storer, struct store *store, const struct image *container,
		const struct source_file *file, const struct recipe *recipe, struct error *err)
{
	*storer = (struct storer){ .store = store,
				   .recipe = recipe,
				   .source = file->is_spool ? NULL : file->path,
				   .candidate = CANDIDATE_INIT };
	return add_piece(store, container, container->size, err);
}

static int begin_spooling(struct storer *storer, struct error *err)
{
	const struct spool_rule *rule = &storer->recipe->spool;
	struct store *store = storer->store;
	int r = 0;

	if (storer->size >= SOLO_SIZE_LEAST && store->solos.count < rule->solos_max &&
	    array_reserve(&store->solos, 1) == 0 && (storer->spool = spool_new_solo(rule)))
		return array_push(&store->solos, storer->spool);
	if (!store->spool) {
		store->spool_piece = store->data.pieces.count;
		r = spool_new(rule, storer->source, &store->spool, err);
		if (r == 0)
			r = add_piece(store, &store->spool->file.image, SPOOL_ROOM, err);
	}
	if (r != 0)
		return r;
	storer->spool = store->spool;
	r = spool_make_way(store->spool, storer->size, err);
	storer->start = store->spool->size;
	return r;
}

/* A mount keeps a store for longer than a twin may last, so it looks for those later. */
int storer_begin_file(struct storer *storer, const char *name, uint64_t size, struct error *err)
{
	storer->size = size;
	storer->spool = NULL;
	storer->has_given_up = false;
	if (!storer->recipe->is_live &&
	    candidate_open(&storer->candidate, storer->recipe, name, size))
		return 0;
	return begin_spooling(storer, err);
}

struct appender {
	struct spool *spool;
	struct error *err;
};

static int append_piece(void *context, const char *bytes, size_t size)
{
	const struct appender *appender = context;

	return spool_append(appender->spool, bytes, size, appender->err);
}

/* Spools the bytes that have gone by from the candidate. If that has changed, the load fails. */
static int give_up_candidate(struct storer *storer, struct error *err)
{
	struct file_image file = file_image_of(&storer->candidate.file);
	struct range same = { .image = &file.image, .size = storer->candidate.matched };
	int r = begin_spooling(storer, err);

	storer->has_given_up = true;
	if (r == 0)
		r = range_read(same, append_piece,
			       &(struct appender){ .spool = storer->spool, .err = err }, err);
	candidate_cleanup(&storer->candidate);
	return r;
}

int storer_append(struct storer *storer, const char *bytes, size_t size, struct error *err)
{
	int r = 0;

	if (!storer->spool && candidate_compare(&storer->candidate, bytes, size))
		return 0;
	if (!storer->spool)
		r = give_up_candidate(storer, err);
	return r < 0 ? r : spool_append(storer->spool, bytes, size, err);
}

/* NULL without memory. */
static const struct image *keep_twin(struct store *store, const struct source_file *file)
{
	struct file_image *twin = arena_new(&store->arena, struct file_image);

	if (!twin || array_push(&store->twins, &twin->source.stamp) < 0)
		return NULL;
	*twin = file_image_of(file);
	twin->source.path = arena_string(&store->arena, file->path);
	return twin->source.path ? &twin->image : NULL;
}

static int place_file(struct storer *storer, uint64_t *offset, struct error *err)
{
	struct store *store = storer->store;
	const struct image *own;
	int r;

	if (storer->spool && storer->spool == store->spool) {
		*offset = store->data.pieces.items[store->spool_piece].at + storer->start;
		return 0;
	}
	r = storer->spool ? spool_finish(storer->spool, err)
			  : candidate_confirm(&storer->candidate, err);
	if (r < 0)
		return r;
	own = storer->spool ? &storer->spool->file.image
			    : keep_twin(store, &storer->candidate.file);
	return own ? store_add_image(store, own, offset, err) : error_memory(err);
}

int storer_end_file(struct storer *storer, uint64_t *offset, struct error *err)
{
	const struct stamp *stamp = &storer->candidate.file.stamp;
	int r = place_file(storer, offset, err);

	if (r == 0 && storer->has_given_up &&
	    set_add(&storer->store->differing, hash_bytes(stamp, sizeof(*stamp), *offset)) < 0)
		return error_memory(err);
	return r;
}

bool store_differs(const struct store *store, uint64_t offset, const struct stamp *candidate)
{
	return set_has(&store->differing, hash_bytes(candidate, sizeof(*candidate), offset));
}

int storer_finish(struct storer *storer, struct error *err)
{
	struct store *store = storer->store;
	struct piece *last;

	if (!store->spool)
		return 0;
	store->data.pieces.items[store->spool_piece].size = store->spool->size;
	last = array_last(&store->data.pieces);
	store->data.image.size = last->at + last->size;
	return spool_finish(store->spool, err);
}
