/*
 * Where to cut. The kernel lets a compressed stream end between any two entries. Each entry has a
 * score, the hash of its name, and a cut comes before an entry whose score is the lowest within a
 * window on both sides. With a window of two entries:
 *
 *   score   7  4  9 | 1  8  6  5 | 2  9  3  7
 *
 * So an edit moves no cut that is more than a window away, and chunks are about two windows long.
 * A file of a window's size or more gets a chunk of its own, so that no neighbour's edit costs it.
 * The trailer gets one too, since its padding changes with the size of everything before it.
 */
#include "plan/chunks.h"

#define WINDOW_NEAR MIB
#define WINDOW_FAR (8 * MIB)

/* A place where an entry, a member or a trailer begins. */
struct seam {
	uint64_t offset, score;
	bool is_trailer;
};

struct cutter {
	const struct layout *layout;
	uint64_t window;
	const struct record *record; /* the first that has not been digested to its end */
	ARRAY(struct seam) seams;
	chunk_array *chunks;
	const char *parent; /* of the last entry, and its hash */
	uint64_t parent_hash;
};

static void cutter_cleanup(struct cutter *cutter)
{
	free(cutter->seams.items);
}

static uint64_t hash_parent(struct cutter *cutter, const struct entry *entry)
{
	if (entry->parent != cutter->parent)
		cutter->parent_hash = hash_string(cutter->parent = entry->parent, 0);
	return cutter->parent_hash;
}

/* The address of an image stands for its bytes, since the plan holds it. */
static uint64_t digest_entry(struct cutter *cutter, const struct record *record, uint64_t digest)
{
	const struct entry *entry = &cutter->layout->plan->entries.items[record->entry];
	const struct node *node = entry->node;
	const uint64_t numbers[] = { entry->ino,
				     entry->nlink,
				     entry->size,
				     node->check,
				     hash_parent(cutter, entry),
				     S_ISREG(node->mode) && node->flags & NODE_IN_IMAGE
					     ? (uintptr_t)node->image
					     : 0 };

	return node_digest(node, hash_bytes(numbers, sizeof(numbers), digest));
}

static int add_chunk(struct cutter *cutter, struct chunk chunk)
{
	uint64_t end = chunk.offset + chunk.size;

	chunk.digest = chunk.is_to_pack;
	while (cutter->record[1].offset <= chunk.offset)
		cutter->record++;
	for (const struct record *record = cutter->record; record->offset < end; record++) {
		uint64_t from = MAX(record->offset, chunk.offset);
		uint64_t numbers[] = { record->kind, record->namesize,
				       MIN(record[1].offset, end) - from, 0,
				       from - record->offset };

		if (record->kind == RECORD_RANGE) {
			const struct part *part = &cutter->layout->plan->parts.items[record->entry];

			chunk.is_of_container = true;
			numbers[3] = (uintptr_t)part->image;
			numbers[4] += part->offset;
		}
		if (record->kind == RECORD_ENTRY)
			chunk.is_of_container |=
				cutter->layout->plan->entries.items[record->entry].node->flags &
				NODE_IN_IMAGE;
		chunk.digest = hash_bytes(numbers, sizeof(numbers), chunk.digest);
		if (record->kind == RECORD_ENTRY || record->kind == RECORD_FILLERS ||
		    record->kind == RECORD_OPEN_END)
			chunk.digest = digest_entry(cutter, record, chunk.digest);
	}
	return array_push(cutter->chunks, chunk);
}

static int add_member_seams(struct cutter *cutter, const struct record *record)
{
	const struct part *part = &cutter->layout->plan->parts.items[record->entry];
	int r = 0;

	for (uint32_t i = 0; r == 0 && i < part->count; i++) {
		const struct cpio_member *member = &part->initramfs->members.items[part->first + i];
		struct seam seam = { .offset = record->offset + member->offset - part->offset,
				     .score = hash_string(member->name, 0) };

		if (!member_is_filler(member) && !member_is_trailer(member))
			r = array_push(&cutter->seams, seam);
	}
	return r;
}

/* Ends them with one at the end of the span. */
static int find_seams(struct cutter *cutter, struct span span)
{
	int r = 0;

	cutter->seams.count = 0;
	for (const struct record *record = cutter->record; r == 0 && record->offset < span.end;
	     record++) {
		struct seam seam = { .offset = record->offset,
				     .score = UINT64_MAX,
				     .is_trailer = record->kind == RECORD_TRAILER ||
						   record->kind == RECORD_OPEN_END };

		if (record->kind == RECORD_ENTRY) {
			const struct entry *entry =
				&cutter->layout->plan->entries.items[record->entry];

			seam.score = hash_string(entry->node->name, hash_parent(cutter, entry));
		}
		if (record->offset < span.offset)
			continue;
		if (record->kind == RECORD_RANGE)
			r = add_member_seams(cutter, record);
		else if (record->kind == RECORD_ENTRY || seam.is_trailer)
			r = array_push(&cutter->seams, seam);
	}
	return r
		       ?: array_push(&cutter->seams,
				     ((struct seam){ .offset = span.end, .score = UINT64_MAX }));
}

static bool is_cut(const struct cutter *cutter, const struct seam *seam, struct span span)
{
	const struct seam *first = cutter->seams.items, *last = array_last(&cutter->seams);
	uint64_t window = cutter->window;

	if (seam[1].offset - seam->offset >= window || seam->offset - seam[-1].offset >= window)
		return true;
	if (seam->offset - span.offset < window || seam->is_trailer)
		return seam->offset - span.offset >= window;
	if (span.end - seam->offset < window)
		return false;
	/* Both sides in turn, since most seams lose to a close neighbour. */
	for (const struct seam *before = seam, *after = seam;;) {
		bool has_before = before > first && seam->offset - before[-1].offset < window;
		bool has_after = after < last && after[1].offset - seam->offset < window;

		if (!has_before && !has_after)
			return true;
		if ((has_before && (--before)->score <= seam->score) ||
		    (has_after && (++after)->score < seam->score))
			return false;
	}
}

static int cut_span(struct cutter *cutter, struct span span, const struct codec *codec)
{
	struct chunk chunk = { .offset = span.offset, .is_to_pack = true, .end.codec = codec };
	int r = find_seams(cutter, span);

	array_each(seam, &cutter->seams) {
		bool is_end = seam == array_last(&cutter->seams);

		if (r < 0 ||
		    (!is_end && (seam == cutter->seams.items || !is_cut(cutter, seam, span))))
			continue;
		for (; r == 0 && chunk.offset < seam->offset; chunk.offset += chunk.size) {
			chunk.size = MIN(seam->offset - chunk.offset,
					 codec == &codec_xz ? XZ_BLOCK_MAX : UINT64_MAX);
			chunk.end.is_uneven = chunk.size % NEWC_ALIGN != 0;
			r = add_chunk(cutter, chunk);
		}
	}
	return r;
}

static bool is_to_pack(const struct part *part)
{
	return !part->codec && !part->stays_raw;
}

int chunks_cut(const struct layout *layout, const struct compression *compression,
	       chunk_array *chunks)
{
	const struct compressor *compressor = compression->compressor;
	const struct plan *plan = layout->plan;
	AUTO(cutter)
	struct cutter cutter = { .layout = layout,
				 .record = layout->records.items,
				 .chunks = chunks };
	int r = 0;

	/* The programs of the inherited compressions do not all read several streams in a row. */
	if (compressor->is_inherited)
		cutter.window = UINT64_MAX;
	else
		cutter.window =
			compression->level < compressor->far_level ? WINDOW_NEAR : WINDOW_FAR;
	for (size_t i = 0; r == 0 && i < plan->parts.count; i++) {
		const struct part *part = &plan->parts.items[i];
		struct span span = layout->parts[i];

		while (is_to_pack(part) && i + 1 < plan->parts.count &&
		       is_to_pack(&plan->parts.items[i + 1]))
			span.end = layout->parts[++i].end;
		if (is_to_pack(part))
			r = cut_span(&cutter, span, compressor->codec);
		else
			r = add_chunk(&cutter,
				      (struct chunk){ .offset = span.offset,
						      .size = span.end - span.offset,
						      .source_offset = part->offset,
						      .end = { .codec = part->codec,
							       .nuls = part->nuls,
							       .is_uneven = part->is_uneven } });
	}
	return r;
}

static bool is_xz_block(const chunk_array *chunks, size_t index)
{
	return index < chunks->count && chunks->items[index].is_to_pack &&
	       chunks->items[index].end.codec == &codec_xz;
}

/* Of the blocks that end before chunk `end`. */
static int put_xz_index(const chunk_array *chunks, size_t end, byte_array *bytes, struct error *err)
{
	AUTO(array) ARRAY(struct xz_block) blocks = { 0 };
	size_t first = end;

	while (first > 0 && is_xz_block(chunks, first - 1))
		first--;
	for (const struct chunk *chunk = &chunks->items[first]; first++ < end; chunk++)
		if (array_push(&blocks, ((struct xz_block){ chunk->size, chunk->unpadded_size })) <
		    0)
			return error_memory(err);
	return xz_put_index(blocks.items, blocks.count, bytes, err);
}

int chunks_put_between(const struct layout *layout, const chunk_array *chunks, size_t index,
		       uint64_t size, byte_array *bytes, struct error *err)
{
	struct segment_end end =
		index > 0 ? chunks->items[index - 1].end : (struct segment_end){ 0 };
	bool is_in_stream = index > 0 && is_xz_block(chunks, index - 1);
	size_t before = bytes->count;
	uint64_t nuls;
	int r;

	if (is_in_stream && is_xz_block(chunks, index))
		return 0;
	r = is_in_stream ? put_xz_index(chunks, index, bytes, err) : 0;
	end.offset = size + bytes->count - before;
	if (index < chunks->count)
		nuls = framing_gap(&end, chunks->items[index].end.codec);
	else /* Only compressed data follows a common half in a mount that compresses. */
		nuls = layout->plan->is_common && !end.codec ? framing_gap(&end, NULL)
							     : framing_tail(&end);
	for (; r == 0 && nuls > 0; nuls--)
		r = array_push(bytes, '\0') < 0 ? error_memory(err) : 0;
	return r == 0 && is_xz_block(chunks, index) ? xz_put_header(bytes, err) : r;
}
