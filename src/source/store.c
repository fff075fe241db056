#include "source/store.h"

/* The spool's size is known last, so it gets a place that is larger than any. */
#define SPOOL_ROOM (1024 * GIB)
#define SOLO_SIZE_LEAST (16 * KIB)

void store_cleanup(struct store *store)
{
	joined_image_cleanup(&store->data);
	spool_free(store->spool);
	array_each(solo, &store->solos)
		spool_free(*solo);
	free(store->solos.items);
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

static int choose_spool(struct storer *storer, uint64_t size, struct error *err)
{
	const struct spool_rule *rule = &storer->rules->spool;
	struct store *store = storer->store;
	int r;

	if (size >= SOLO_SIZE_LEAST && store->solos.count < rule->solos_max &&
	    array_reserve(&store->solos, 1) == 0 && (storer->spool = spool_new_solo(rule)))
		return array_push(&store->solos, storer->spool);
	storer->spool = store->spool;
	if (store->spool)
		return 0;
	r = spool_new(rule, storer->source, &store->spool, err);
	storer->spool = store->spool;
	store->spool_piece = store->data.pieces.count;
	return r < 0 ? r : add_piece(store, &store->spool->file.image, SPOOL_ROOM, err);
}

/* A mount keeps a store for longer than a twin may last, so it looks for those later. */
int storer_begin_file(struct storer *storer, const char *name, uint64_t size, struct error *err)
{
	int r = choose_spool(storer, size, err);

	if (r < 0)
		return r;
	if (!storer->rules->is_for_mount)
		candidate_open(&storer->candidate, storer->rules, name, size);
	storer->rewind_to = storer->spool->size;
	r = spool_align(storer->spool, size, err);
	storer->start = storer->spool->size;
	return r;
}

int storer_append(struct storer *storer, const char *bytes, size_t size, struct error *err)
{
	struct spool *spool = storer->spool;

	candidate_compare(&storer->candidate, bytes, size, spool->size - storer->start);
	return spool_append(spool, bytes, size, err);
}

/* NULL without memory. */
static const struct image *keep_twin(struct store *store, const struct source_file *file)
{
	struct file_image *twin = arena_new(&store->arena, struct file_image);

	if (!twin)
		return NULL;
	*twin = file_image_of(file);
	twin->source.path = arena_string(&store->arena, file->path);
	return twin->source.path ? &twin->image : NULL;
}

int storer_end_file(struct storer *storer, uint64_t *offset, struct error *err)
{
	struct store *store = storer->store;
	const struct image *own = &storer->spool->file.image;
	int r;

	if (candidate_confirm(&storer->candidate)) {
		spool_rewind(storer->spool, storer->rewind_to);
		own = keep_twin(store, &storer->candidate.file);
	} else if (storer->spool == store->spool) {
		*offset = store->data.pieces.items[store->spool_piece].at + storer->start;
		return 0;
	} else if (spool_finish(storer->spool, err) < 0) {
		return err->code;
	}
	r = own ? add_piece(store, own, own->size, err) : error_memory(err);
	*offset = array_last(&store->data.pieces)->at;
	return r;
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
