#include "mount/live/packed.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/threads.h"
#include "save/compress.h"

/* A smaller chunk stays in memory. Most hosts of a fleet have only such, and so cost no I/O. */
#define HELD_MAX (16 * KIB)

/* A chunk, or an alias: that has no bytes, but the digest under which the chunk is kept. */
struct stored {
	uint64_t digest, alias_of;
	unsigned references;    /* under the store's lock */
	uint64_t offset, size;  /* in its image */
	uint64_t unpadded_size; /* as in struct chunk */
	bool is_spooled;
	union {
		struct image image;
		struct file_image file;
		struct memory_image memory;
	};
	char bytes[];
};

/* Takes the chunks that the store lacks, in their order. */
struct packer {
	struct chunk_sink sink; /* first, for its operations */
	struct packed *packed;
	const struct layout *layout;
	chunk_array missing;
	ARRAY(size_t) places; /* of those in the archive */

	/* The chunk in hand. */
	const struct chunk *chunk;
	uint64_t offset, size, end; /* `end` is 0 until it has room in the spool */
	char held[HELD_MAX];
};

void chunk_store_cleanup(struct chunk_store *store)
{
	spool_free(store->spool);
	table_cleanup(&store->chunks);
}

/* No two chunks lie in one block. */
static int punch(const struct spool *spool, uint64_t offset, uint64_t end)
{
	offset = round_down(offset, BLOCK_MOST);
	return checked(fallocate(spool->file.source.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
				 (off_t)offset, (off_t)(round_up(end, BLOCK_MOST) - offset)));
}

static void stored_free(const struct chunk_store *store, struct stored *stored)
{
	if (stored->is_spooled)
		punch(store->spool, stored->offset, stored->offset + stored->size);
	free(stored);
}

static bool let_go(struct chunk_store *store, struct stored *stored)
{
	LOCKED(&store->lock);

	if (--stored->references == 0)
		table_remove(&store->chunks, stored->digest, stored);
	return stored->references == 0;
}

void packed_cleanup(struct packed *packed)
{
	array_each(stored, &packed->chunks)
		if (*stored && let_go(packed->store, *stored))
			stored_free(packed->store, *stored);
	free(packed->chunks.items);
	free(packed->bytes_between.items);
	joined_image_cleanup(&packed->joined);
}

/* Holds the store's chunk of that digest. If there is none, `made` becomes that, and may be NULL.
 */
static struct stored *find_or_add(struct chunk_store *store, uint64_t digest, struct stored *made)
{
	LOCKED(&store->lock);
	struct stored *stored = table_find(&store->chunks, digest, NULL, NULL);

	if (!stored && made && table_add(&store->chunks, digest, made) == 0)
		stored = made;
	if (stored)
		stored->references++;
	return stored;
}

static int open_spool(struct chunk_store *store, const struct layout *layout, struct error *err)
{
	AUTO(spool) struct spool *spool = NULL;
	struct snapshot_place place;
	int r = snapshot_place_for_pins(layout, &store->rules, &place, err)
			?: spool_new(&(struct spool_rule){ .folder = place.path, .insists = true },
				     NULL, &spool, err);

	if (r == 0 && punch(spool, 0, BLOCK_MOST) == -EOPNOTSUPP)
		return error_set(err, -EOPNOTSUPP,
				 "%s: cannot free a part of a file, so it would fill up; choose "
				 "another --pin-dir",
				 place.path);
	store->spool = TAKE(spool);
	return r;
}

/* Room costs nothing until it is written, so a chunk is given more than it could ever need. */
static int take_room(struct packer *packer, struct error *err)
{
	struct chunk_store *store = packer->packed->store;
	LOCKED(&store->lock);
	int r = store->spool ? 0 : open_spool(store, packer->layout, err);

	if (r != 0)
		return r;
	/* At its old place within a block, a base that is only copied can be cloned. */
	packer->offset = store->end + packer->chunk->source_offset % BLOCK_MOST;
	packer->end = store->end =
		round_up(packer->offset + 2 * packer->chunk->size + HELD_MAX, BLOCK_MOST);
	/* Behind the end of a file that grows by writing, XFS sets more room aside, and keeps it.
	 */
	if (store->end <= store->spool->size)
		return 0;
	if (ftruncate(store->spool->file.source.fd, (off_t)(2 * store->end)) < 0)
		return error_errno(err, "%s: cannot set its size", store->spool->label);
	store->spool->size = 2 * store->end;
	return 0;
}

static void give_back_room(struct packer *packer)
{
	struct chunk_store *store = packer->packed->store;
	LOCKED(&store->lock);

	if (store->end == packer->end)
		store->end = round_up(packer->offset + packer->size, BLOCK_MOST);
	packer->end = 0;
}

static int describe(struct stored *stored, const struct packer *packer, struct error *err)
{
	const struct spool *spool = packer->end ? packer->packed->store->spool : NULL;
	struct source_file file;
	struct stat st;

	*stored = (struct stored){ .digest = packer->chunk->digest,
				   .size = packer->size,
				   .unpadded_size = packer->chunk->unpadded_size,
				   .is_spooled = spool };
	if (!spool) {
		stored->memory = memory_image_of(memcpy(stored->bytes, packer->held, packer->size),
						 packer->size);
		return 0;
	}
	file = spool->file.source;
	if (fstat(file.fd, &st) < 0)
		return error_errno(err, "%s", spool->label);
	file.path = spool->label;
	file.stamp = (struct stamp){ .dev = st.st_dev,
				     .ino = st.st_ino,
				     .size = packer->offset + packer->size };
	stored->offset = packer->offset;
	stored->file = file_image_of(&file);
	return 0;
}

/* Another host may have made the same chunk meanwhile. */
static int finish_chunk(struct packer *packer, struct error *err)
{
	struct packed *packed = packer->packed;
	AUTO_FREE struct stored *made = malloc(sizeof(*made) + (packer->end ? 0 : packer->size));
	struct stored **place =
		&packed->chunks.items[packer->places.items[packer->chunk - packer->missing.items]];
	int r = made ? describe(made, packer, err) : error_memory(err);

	if (r < 0)
		return r;
	if (packer->end)
		give_back_room(packer);
	*place = find_or_add(packed->store, made->digest, made);
	if (*place != made)
		stored_free(packed->store, made);
	made = NULL;
	return *place ? 0 : error_memory(err);
}

static int copy_chunk(struct packer *packer, struct error *err)
{
	const struct chunk *chunk = packer->chunk;
	struct file_sink sink;
	int r;

	packer->size = chunk->size;
	if (chunk->size <= HELD_MAX)
		return image_read(&packer->layout->image, packer->held, chunk->size, chunk->offset,
				  err);
	r = take_room(packer, err);
	if (r == 0) {
		const struct spool *spool = packer->packed->store->spool;

		r = file_sink_init(&sink, spool->label, spool->file.source.fd, packer->offset, err);
	}
	return r
		       ?: copy_to_shared_file(&packer->layout->image, chunk->offset, chunk->size,
					      &sink,
					      &(struct copy_options){ .reflink = REFLINK_AUTO },
					      &(struct report){ 0 }, err);
}

static int packer_begin(struct chunk_sink *sink, size_t index, struct error *err)
{
	struct packer *packer = (struct packer *)sink;
	int r = packer->chunk ? finish_chunk(packer, err) : 0;

	if (r < 0)
		return r;
	packer->chunk = &packer->missing.items[index];
	packer->size = 0;
	return packer->chunk->is_to_pack ? 0 : copy_chunk(packer, err);
}

static int write_at(const struct packer *packer, const char *bytes, size_t size, uint64_t at,
		    struct error *err)
{
	const struct spool *spool = packer->packed->store->spool;
	int r = io_write_at(spool->file.source.fd, bytes, size, packer->offset + at);

	assert(packer->offset + at + size <= packer->end);
	return r < 0 ? error_cause(err, r, "%s: cannot write", spool->label) : 0;
}

static int packer_put(struct chunk_sink *sink, const char *bytes, size_t size, struct error *err)
{
	struct packer *packer = (struct packer *)sink;
	uint64_t at = packer->size;
	int r = 0;

	packer->size += size;
	if (packer->size <= HELD_MAX) {
		memcpy(packer->held + at, bytes, size);
		return 0;
	}
	if (!packer->end)
		r = take_room(packer, err) ?: write_at(packer, packer->held, at, 0, err);
	return r ?: write_at(packer, bytes, size, at, err);
}

static void packer_cleanup(struct packer *packer)
{
	if (packer->end)
		punch(packer->packed->store->spool, packer->offset, packer->end);
	free(packer->missing.items);
	free(packer->places.items);
}

static int append(struct packed *packed, const struct image *image, uint64_t offset, uint64_t size,
		  struct error *err)
{
	struct piece piece = {
		.at = packed->joined.image.size, .image = image, .offset = offset, .size = size
	};

	return size > 0 && joined_image_add(&packed->joined, piece) < 0 ? error_memory(err) : 0;
}

static int join(struct packed *packed, const struct layout *layout, chunk_array *chunks,
		struct error *err)
{
	struct image *image = &packed->joined.image;
	byte_array *between = &packed->bytes_between;
	int r = 0;

	for (size_t i = 0; r == 0 && i <= chunks->count; i++) {
		const struct stored *stored = i < chunks->count ? packed->chunks.items[i] : NULL;
		size_t before = between->count;

		r = chunks_put_between(layout, chunks, i, image->size, between, err)
			    ?: append(packed, &packed->between.image, before,
				      between->count - before, err);
		if (r == 0 && stored) {
			chunks->items[i].unpadded_size = stored->unpadded_size;
			r = append(packed, &stored->image, stored->offset, stored->size, err);
		}
	}
	packed->between = memory_image_of(between->items, between->count);
	image->entries = layout->image.entries;
	image->private_file = layout->image.private_file;
	image->is_unaligned = true;
	return r;
}

/*
 * A tar or an image that is made anew mostly has the same bytes as before, so its chunks are kept
 * by the digests of those. A host only follows the aliases that there are: the digest would not
 * withstand one who wants to choose another's bytes.
 */
static int follow_alias(struct packed *packed, const struct layout *layout, struct chunk *chunk,
			struct error *err)
{
	uint64_t key = ~chunk->digest;
	struct stored *alias = find_or_add(packed->store, key, NULL);

	if (!alias && !layout->plan->common) {
		AUTO_FREE struct stored *made = calloc(1, sizeof(*made));
		struct range bytes = { .image = &layout->image,
				       .offset = chunk->offset,
				       .size = chunk->size };
		int r = made ? range_digest(bytes, &made->alias_of, err) : error_memory(err);

		if (r < 0)
			return r;
		made->digest = key;
		made->alias_of =
			hash_bytes(&made->alias_of, sizeof(made->alias_of), chunk->is_to_pack);
		alias = find_or_add(packed->store, key, made);
		if (alias == made)
			alias = TAKE(made);
	}
	if (alias) {
		packed->chunks.items[packed->chunks.count++] = alias;
		chunk->digest = alias->alias_of;
	}
	return 0;
}

int packed_make(struct packed *packed, struct chunk_store *store, const struct layout *layout,
		struct error *err)
{
	AUTO(packer)
	struct packer packer = { .sink = { .begin = packer_begin, .put = packer_put },
				 .packed = packed,
				 .layout = layout };
	AUTO(array) chunk_array chunks = { 0 };
	int r;

	packed->store = store;
	if (chunks_cut(layout, &store->compression, &chunks) < 0 ||
	    array_reserve(&packed->chunks, 2 * chunks.count) < 0)
		return error_memory(err);
	while (packed->chunks.count < chunks.count)
		packed->chunks.items[packed->chunks.count++] = NULL;
	array_each(chunk, &chunks) {
		size_t place = chunk - chunks.items;

		r = chunk->is_of_container ? follow_alias(packed, layout, chunk, err) : 0;
		if (r < 0)
			return r;

		packed->chunks.items[place] = find_or_add(store, chunk->digest, NULL);
		if (!packed->chunks.items[place] && (array_push(&packer.missing, *chunk) < 0 ||
						     array_push(&packer.places, place) < 0))
			return error_memory(err);
	}
	r = compress_chunks(&store->compression, &layout->image, &packer.missing, &packer.sink,
			    err);
	if (r == 0 && packer.chunk)
		r = finish_chunk(&packer, err);
	return r ?: join(packed, layout, &chunks, err);
}
