#include "plan/layout.h"

#include <string.h>
#include <sys/sysmacros.h>

static const struct record *record_at(const struct layout *layout, uint64_t offset)
{
	const struct record *records = layout->records.items;
	size_t low = 0, high = layout->records.count - 1;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (records[middle].offset <= offset)
			low = middle;
		else
			high = middle;
	}
	return &records[low];
}

static struct newc_header header_of(const struct layout *layout, const struct entry *entry)
{
	const struct node *node = entry->node;
	dev_t rdev = mode_is_device(node->mode) ? node->rdev : 0;

	return (struct newc_header){
		.ino = entry->ino,
		.mode = node->mode,
		.uid = node->uid,
		.gid = node->gid,
		.nlink = entry->nlink,
		.mtime = node->mtime,
		.size = entry->size,
		.dev_major = layout->options.dev_major,
		.dev_minor = layout->options.dev_minor,
		.rdev_major = major(rdev),
		.rdev_minor = minor(rdev),
		.check = entry->size > 0 ? node->check : 0,
	};
}

/* `entry` is NULL for a trailer. */
static int offer_head(const struct layout *layout, const struct entry *entry, uint64_t offset,
		      uint32_t namesize, struct slice_walk *walk)
{
	size_t size = NEWC_HEADER_SIZE + (entry ? entry->name_length : strlen(NEWC_TRAILER));
	int r = 0;

	if (walk->offset < offset + size) {
		struct newc_header header =
			entry ? header_of(layout, entry) : (struct newc_header){ .nlink = 1 };
		char head[NEWC_HEADER_SIZE + NEWC_NAMESIZE_MAX];

		header.namesize = namesize;
		header.has_check = layout->options.crc;
		newc_encode(&header, head);
		if (entry)
			entry_name(entry, head + NEWC_HEADER_SIZE);
		else
			stpcpy(head + NEWC_HEADER_SIZE, NEWC_TRAILER);
		r = slice_walk_offer(walk, (struct slice){ .kind = SLICE_MEMORY,
							   .offset = offset,
							   .size = size,
							   .bytes = head });
	}
	return r != 0 ? r : slice_walk_offer_zeros(walk, offset + newc_head_size(namesize));
}

static int offer_record(const struct layout *layout, const struct record *record,
			struct slice_walk *walk)
{
	const struct plan *plan = layout->plan;
	const struct entry *entry;
	const struct part *part;
	uint64_t head = newc_head_size(record->namesize);
	struct node_image room;
	struct entry filler;
	struct range data;
	int r = 0;

	switch (record->kind) {
	case RECORD_ENTRY:
		entry = &plan->entries.items[record->entry];
		r = offer_head(layout, entry, record->offset, record->namesize, walk);
		if (r != 0 || entry->size == 0)
			return r;
		data = node_data(entry->node, &room);
		return slice_walk_offer_range(walk, record->offset + head, data.image, data.offset,
					      entry->size);
	case RECORD_FILLERS:
		filler = plan->entries.items[record->entry];
		/* With a count of 2, bsdtar would take the repeat for a hard link to itself. */
		filler.nlink = 1;
		while (r == 0 && walk->offset < MIN(record[1].offset, walk->end))
			r = offer_head(layout, &filler,
				       record->offset +
					       round_down(walk->offset - record->offset, head),
				       record->namesize, walk);
		return r;
	case RECORD_OPEN_END:
		filler = plan->entries.items[record->entry];
		filler.nlink = 1;
		filler.ino = NEWC_IMPLIED_ROOT_INO;
		return offer_head(layout, &filler, record->offset, record->namesize, walk);
	case RECORD_TRAILER:
		return offer_head(layout, NULL, record->offset, record->namesize, walk);
	case RECORD_RANGE:
		part = &plan->parts.items[record->entry];
		return slice_walk_offer_range(walk, record->offset, part->image, part->offset,
					      part->size);
	default:
		return 0;
	}
}

static int layout_walk(const struct image *image, struct slice_walk *walk)
{
	const struct layout *layout = (const struct layout *)image;
	int r = 0;

	for (const struct record *record = record_at(layout, walk->offset);
	     r == 0 && walk->offset < walk->end; record++) {
		r = offer_record(layout, record, walk);
		if (r == 0)
			r = slice_walk_offer_zeros(walk, record[1].offset);
	}
	return r;
}

struct placer {
	struct layout *layout;
	const struct entry *entries;
	uint64_t offset;
	uint32_t misfit_blocks;
};

void layout_free(struct layout *layout)
{
	if (!layout)
		return;
	plan_release(layout->plan);
	free(layout->records.items);
	free(layout->parts);
	free(layout);
}

static int add_record(struct placer *placer, enum record_kind kind, uint32_t entry,
		      uint32_t namesize, uint64_t size)
{
	struct record record = {
		.offset = placer->offset, .entry = entry, .namesize = namesize, .kind = kind
	};

	assert(namesize <= NEWC_NAMESIZE_MAX);
	placer->offset += size;
	return array_push(&placer->layout->records, record);
}

/* The longest name field that makes a head of this size. */
static uint32_t namesize_for(uint64_t head_size)
{
	return MIN(head_size - NEWC_HEADER_SIZE, NEWC_NAMESIZE_MAX);
}

/* Takes up *padding with fillers until no more than `slack` is left of it. */
static int add_fillers(struct placer *placer, uint32_t filler, uint64_t slack, uint64_t align,
		       uint64_t *padding)
{
	const struct layout *layout = placer->layout;
	/* A filler always has a padded name, which is how readers know it. */
	uint64_t least = newc_head_size(placer->entries[filler].name_length + 2);
	int r = 0;

	while (*padding < least)
		*padding += align;
	while (r == 0 && *padding > slack) {
		const struct record *last =
			layout->records.count > 0 ? array_last(&layout->records) : NULL;
		uint64_t size = MIN(*padding, NEWC_HEAD_MAX);

		if (*padding - size > slack && *padding - size < least)
			size = *padding - least;
		if (last && last->kind == RECORD_FILLERS && last->namesize == namesize_for(size))
			placer->offset += size;
		else
			r = add_record(placer, RECORD_FILLERS, filler, namesize_for(size), size);
		*padding -= size;
	}
	return r;
}

/* The sum of the block sizes that divide `offset`. */
static uint32_t blocks_dividing(uint64_t offset)
{
	return (offset ^ (offset - 1)) & BLOCK_SIZES;
}

/* Of the blocks that `size` bytes can fill, those that do not divide `shift`. */
static uint32_t blocks_missed(uint64_t size, uint64_t shift)
{
	uint32_t filled = 0;

	for (uint32_t block = BLOCK_LEAST; block <= MIN(size, BLOCK_MOST); block *= 2)
		filled |= block;
	return filled & ~blocks_dividing(shift);
}

/*
 * What data of this size is to start on a multiple of, or 0. A large alignment falls back on the
 * usual one, so that the same archive shares all of its blocks on a usual filesystem too.
 */
static uint64_t alignment_for(const struct layout_options *options, uint64_t size)
{
	if (options->align < NEWC_ALIGN || size >= options->align)
		return round_down(options->align, NEWC_ALIGN);
	if (options->aligns_only_large || options->align % ALIGN_DEFAULT != 0)
		return 0;
	return size >= ALIGN_DEFAULT ? ALIGN_DEFAULT : 0;
}

/* gen_init_cpio masks where it should divide, which shows if `align` is no power of two. */
static uint32_t namesize_without_fillers(const struct placer *placer, const struct entry *entry)
{
	uint64_t align = placer->layout->options.align;
	uint32_t namesize = entry->name_length + 1;
	uint64_t end = placer->offset + NEWC_HEADER_SIZE + namesize, padded;
	char name[NEWC_NAMESIZE_MAX];

	if (align == 0 || entry->size <= align)
		return namesize;
	padded = namesize + (align - (end & (align - 1))) % align;
	if (padded <= NEWC_NAMESIZE_MAX)
		return padded;
	entry_name(entry, name);
	diagnose_warning(
		placer->layout->options.without_fillers, "left-unaligned", name,
		"%s: left unaligned, since the padding would pass the kernel's limit on names",
		name);
	return namesize;
}

/* Adds the fillers that aligning the entry takes, and lengthens *namesize by the rest. */
static int pad_for(struct placer *placer, const struct entry *entry, uint32_t filler,
		   uint32_t *namesize)
{
	uint64_t align = alignment_for(&placer->layout->options, entry->size);
	uint64_t head = newc_head_size(*namesize), slack = NEWC_HEAD_MAX - head, padding;

	if (align == 0)
		return 0;
	padding = round_up(placer->offset + head, align) - (placer->offset + head);
	if (padding > slack && add_fillers(placer, filler, slack, align, &padding) < 0)
		return -ENOMEM;
	if (padding > 0)
		*namesize = namesize_for(head + padding);
	assert((placer->offset + newc_head_size(*namesize)) % align == 0);
	return 0;
}

static int add_entry(struct placer *placer, uint32_t index, uint32_t filler)
{
	const struct entry *entry = &placer->entries[index];
	uint32_t namesize = entry->name_length + 1;

	if (entry->flags & ENTRY_ALIGNABLE) {
		if (placer->layout->options.without_fillers)
			namesize = namesize_without_fillers(placer, entry);
		else if (pad_for(placer, entry, filler, &namesize) < 0)
			return -ENOMEM;
		/* No alignment helps data that is off its blocks where it comes from. */
		placer->misfit_blocks |=
			blocks_missed(entry->size, placer->offset + newc_head_size(namesize)) &
			blocks_dividing(entry->node->offset);
	}
	return add_record(placer, RECORD_ENTRY, index, namesize,
			  newc_head_size(namesize) + round_up(entry->size, NEWC_ALIGN));
}

static struct segment_end end_of(const struct placer *placer, const struct part *part)
{
	return (struct segment_end){ .codec = part->codec,
				     .offset = placer->offset,
				     .nuls = part->nuls,
				     .is_uneven = part->is_uneven };
}

/* False where NULs before the part would end an archive, or a run of streams, for other readers. */
static bool may_be_moved(const struct part *part, const struct part *before)
{
	return part->kind == PART_FORWARDED && !part->follows_cut &&
	       part->offset % NEWC_ALIGN == 0 &&
	       !(before && part->codec && part->codec == before->codec);
}

/* A range can be cloned only if it keeps its place within a block. */
static uint64_t start_of(const struct placer *placer, const struct part *part,
			 const struct part *before)
{
	uint64_t align = alignment_for(&placer->layout->options, part->size),
		 start = placer->offset;

	if (before) {
		struct segment_end end = end_of(placer, before);

		start += framing_gap(&end, part->codec);
	}
	if (may_be_moved(part, before) && align > 0)
		start += (align + part->offset % align - start % align) % align;
	return start;
}

static int add_trailer(struct placer *placer)
{
	int r = add_record(placer, RECORD_TRAILER, 0, sizeof(NEWC_TRAILER),
			   newc_head_size(sizeof(NEWC_TRAILER)));

	placer->offset = round_up(placer->offset, NEWC_END_ALIGN);
	return r;
}

/* NULs within an archive would stop other readers, so fillers align its end. */
static int add_open_end(struct placer *placer, uint32_t filler)
{
	uint64_t align = MAX(placer->layout->options.align, NEWC_ALIGN),
		 head = newc_head_size(sizeof("."));
	uint64_t padding = round_up(placer->offset + head, align) - (placer->offset + head);
	int r = padding > 0 ? add_fillers(placer, filler, 0, align, &padding) : 0;

	return r ?: add_record(placer, RECORD_OPEN_END, filler, sizeof("."), head);
}

static int add_part(struct placer *placer, size_t index)
{
	const struct part *part = &placer->layout->plan->parts.items[index], *before;
	struct span *span = &placer->layout->parts[index];
	int r = 0;

	assert(part);
	before = index > 0 ? part - 1 : NULL;
	span->offset = start_of(placer, part, before);
	if (may_be_moved(part, before))
		placer->misfit_blocks |= blocks_missed(part->size, span->offset - part->offset) |
					 part->image->misfit_blocks;
	if (span->offset > placer->offset)
		r = add_record(placer, RECORD_GAP, 0, 0, span->offset - placer->offset);
	if (part->kind == PART_ENTRIES) {
		for (uint32_t i = 0; r == 0 && i < part->count; i++)
			r = add_entry(placer, part->first + i, part->filler);
		if (r == 0)
			r = part->stays_open ? add_open_end(placer, part->filler)
					     : add_trailer(placer);
	} else if (r == 0) {
		r = add_record(placer, RECORD_RANGE, index, 0, part->size);
	}
	span->end = placer->offset;
	return r;
}

int layout_new(struct plan *plan, const struct layout_options *options, struct layout **result,
	       struct error *err)
{
	AUTO(layout) struct layout *layout = calloc(1, sizeof(*layout));
	struct placer placer = { .layout = layout, .entries = plan->entries.items, .offset = 0 };
	struct segment_end end;
	int r;

	if (!layout)
		return error_memory(err);
	layout->plan = plan_hold(plan);
	layout->options = *options;
	layout->parts = calloc(plan->parts.count, sizeof(struct span));
	r = layout->parts ? array_reserve(&layout->records, plan->entries.count + 2) : -ENOMEM;
	for (size_t i = 0; r == 0 && i < plan->parts.count; i++)
		r = add_part(&placer, i);
	if (r < 0)
		return error_memory(err);
	end = end_of(&placer, array_last(&plan->parts));
	placer.offset += framing_tail(&end);
	/* A host's half is laid out by itself, and a boot loader may pad what comes before it. */
	if (plan->is_common)
		placer.offset = round_up(placer.offset, MAX(options->align, NEWC_ALIGN));
	if (add_record(&placer, RECORD_GAP, 0, 0, 0) < 0)
		return error_memory(err);
	layout->image =
		(struct image){ .size = placer.offset,
				.entries = plan->count,
				.private_file = plan->tree->private_file,
				.is_unaligned = options->align < NEWC_ALIGN,
				.misfit_blocks =
					options->align < NEWC_ALIGN ? 0 : placer.misfit_blocks,
				.walk = layout_walk };
	*result = TAKE(layout);
	return 0;
}
