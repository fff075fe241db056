#include "source/store.h"

/* The spool's size is known last, so it gets a place that is larger than any. */
#define SPOOL_PIECE 1
#define SPOOL_ROOM (1024 * GIB)

void store_cleanup(struct store *store)
{
	joined_image_cleanup(&store->data);
	spool_free(store->spool);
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

int storer_init(struct storer *storer, struct store *store, const struct image *container,
		const struct source_file *file, const struct rules *rules, struct error *err)
{
	*storer = (struct storer){ .store = store,
				   .rules = rules,
				   .source = file->is_spool ? NULL : file->path,
				   .candidate = CANDIDATE_INIT };
	return add_piece(store, container, container->size, err);
}

static int need_spool(const struct storer *storer, struct error *err)
{
	struct store *store = storer->store;
	int r;

	if (store->spool)
		return 0;
	r = spool_new(&storer->rules->spool, storer->source, &store->spool, err);
	return r < 0 ? r : add_piece(store, &store->spool->file.image, SPOOL_ROOM, err);
}

/* A mount keeps a store for longer than a twin may last, so it looks for those later. */
int storer_begin_file(struct storer *storer, const char *name, uint64_t size, struct error *err)
{
	int r = need_spool(storer, err);

	if (r < 0)
		return r;
	if (!storer->rules->is_for_mount)
		candidate_open(&storer->candidate, storer->rules, name, size);
	storer->rewind_to = storer->store->spool->size;
	r = spool_align(storer->store->spool, size, err);
	storer->start = storer->store->spool->size;
	return r;
}

int storer_append(struct storer *storer, const char *bytes, size_t size, struct error *err)
{
	struct spool *spool = storer->store->spool;

	candidate_compare(&storer->candidate, bytes, size, spool->size - storer->start);
	return spool_append(spool, bytes, size, err);
}

int storer_end_file(struct storer *storer, uint64_t *offset, struct error *err)
{
	struct store *store = storer->store;
	struct file_image *twin;
	int r;

	*offset = store->data.pieces.items[SPOOL_PIECE].at + storer->start;
	if (!candidate_confirm(&storer->candidate))
		return 0;
	twin = arena_new(&store->arena, struct file_image);
	if (!twin)
		return error_memory(err);
	*twin = file_image_of(&storer->candidate.file);
	twin->source.path = arena_string(&store->arena, twin->source.path);
	r = twin->source.path ? add_piece(store, &twin->image, twin->image.size, err)
			      : error_memory(err);
	*offset = array_last(&store->data.pieces)->at;
	spool_rewind(store->spool, storer->rewind_to);
	return r;
}

int storer_finish(struct storer *storer, struct error *err)
{
	struct store *store = storer->store;
	struct piece *last;

	if (!store->spool)
		return 0;
	store->data.pieces.items[SPOOL_PIECE].size = store->spool->size;
	last = array_last(&store->data.pieces);
	store->data.image.size = last->at + last->size;
	return spool_finish(store->spool, err);
}
