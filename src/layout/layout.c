#include "layout/layout.h"

#include <string.h>

#include "cpio/framing.h"

struct placer {
	struct layout *layout;
	const struct entry *entries;
	uint64_t offset;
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

static int add_filler(struct placer *placer, uint32_t filler, uint64_t size)
{
	const struct layout *layout = placer->layout;
	const struct record *last = layout->records.count > 0 ? array_last(&layout->records) : NULL;

	if (!last || last->kind != RECORD_FILLERS || last->namesize != namesize_for(size))
		return add_record(placer, RECORD_FILLERS, filler, namesize_for(size), size);
	placer->offset += size;
	return 0;
}

/* Takes up *padding with fillers until no more than `slack` is left of it. */
static int add_fillers(struct placer *placer, uint32_t filler, uint64_t slack, uint64_t *padding)
{
	/* Always with a padded name, which is how readers know a filler. */
	uint64_t least = newc_head_size(placer->entries[filler].name_length + 2);
	int r = 0;

	while (*padding < least)
		*padding += placer->layout->options.align;
	while (r == 0 && *padding > slack) {
		uint64_t size = MIN(*padding, NEWC_HEAD_MAX);

		if (*padding - size > slack && *padding - size < least)
			size = *padding - least;
		r = add_filler(placer, filler, size);
		*padding -= size;
	}
	return r;
}

static bool wants_alignment(const struct layout_options *options, const struct entry *entry)
{
	return options->align >= NEWC_ALIGN && entry->flags & ENTRY_ALIGNABLE &&
	       entry->size >= (uint64_t)options->align + (options->without_fillers != NULL);
}

static uint64_t padding_to_align(const struct placer *placer, uint64_t head)
{
	return round_up(placer->offset + head, placer->layout->options.align) -
	       (placer->offset + head);
}

static uint32_t namesize_without_fillers(const struct placer *placer, const struct entry *entry)
{
	uint32_t namesize = entry->name_length + 1;
	uint64_t padded = namesize + padding_to_align(placer, NEWC_HEADER_SIZE + namesize);
	char name[NEWC_NAMESIZE_MAX];

	if (padded <= NEWC_NAMESIZE_MAX)
		return padded;
	placer->layout->options.without_fillers(
		"%s: left unaligned, since the padding would pass the kernel's limit on names",
		entry_name(entry, name));
	return namesize;
}

static int add_entry(struct placer *placer, uint32_t index, uint32_t filler)
{
	const struct layout_options *options = &placer->layout->options;
	const struct entry *entry = &placer->entries[index];
	uint32_t namesize = entry->name_length + 1;

	if (wants_alignment(options, entry) && options->without_fillers) {
		namesize = namesize_without_fillers(placer, entry);
	} else if (wants_alignment(options, entry)) {
		uint64_t head = newc_head_size(namesize), slack = NEWC_HEAD_MAX - head;
		uint64_t padding = padding_to_align(placer, head);

		if (padding > slack && add_fillers(placer, filler, slack, &padding) < 0)
			return -ENOMEM;
		if (padding > 0)
			namesize = namesize_for(head + padding);
		assert(padding_to_align(placer, newc_head_size(namesize)) == 0);
	}
	return add_record(placer, RECORD_ENTRY, index, namesize,
			  newc_head_size(namesize) + round_up(entry->size, NEWC_ALIGN));
}

static int add_entries(struct placer *placer, const struct part *part)
{
	int r = 0;

	for (uint32_t i = 0; r == 0 && i < part->count; i++)
		r = add_entry(placer, part->first + i, part->filler);
	if (r == 0)
		r = add_record(placer, RECORD_TRAILER, 0, sizeof(NEWC_TRAILER),
			       newc_head_size(sizeof(NEWC_TRAILER)));
	placer->offset = round_up(placer->offset, NEWC_END_ALIGN);
	return r;
}

static struct segment_end end_of(const struct placer *placer, const struct part *part)
{
	return (struct segment_end){ .codec = part->codec,
				     .offset = placer->offset,
				     .nuls = part->nuls,
				     .is_uneven = part->is_uneven };
}

/* NULs before it would end an archive, or a run of streams, for readers other than the kernel. */
static bool may_be_moved(const struct part *part, const struct part *before)
{
	return part->kind == PART_FORWARDED && !part->follows_cut &&
	       !(before && part->codec && part->codec == before->codec);
}

/* A range can be cloned only if it keeps its place within a block. */
static uint64_t start_of(const struct placer *placer, const struct part *part,
			 const struct part *before)
{
	uint64_t align = placer->layout->options.align, start = placer->offset;

	if (before) {
		struct segment_end end = end_of(placer, before);

		start += framing_gap(&end, part->codec);
	}
	if (may_be_moved(part, before) && align >= NEWC_ALIGN && part->size >= align &&
	    part->offset % NEWC_ALIGN == 0)
		start += (align + part->offset % align - start % align) % align;
	return start;
}

static int add_part(struct placer *placer, size_t index)
{
	const struct part *part = &placer->layout->plan->parts.items[index];
	struct span *span = &placer->layout->parts[index];
	int r = 0;

	assert(part);
	span->offset = start_of(placer, part, index > 0 ? part - 1 : NULL);
	if (span->offset > placer->offset)
		r = add_record(placer, RECORD_GAP, 0, 0, span->offset - placer->offset);
	if (r == 0 && part->kind != PART_ENTRIES)
		r = add_record(placer, RECORD_RANGE, index, 0, part->size);
	else if (r == 0)
		r = add_entries(placer, part);
	span->end = placer->offset;
	return r;
}

static int add_end(struct placer *placer)
{
	struct segment_end end = end_of(placer, array_last(&placer->layout->plan->parts));

	placer->offset += framing_tail(&end);
	return add_record(placer, RECORD_GAP, 0, 0, 0);
}

int layout_new(struct plan *plan, const struct layout_options *options, struct layout **result,
	       struct error *err)
{
	AUTO(layout) struct layout *layout = calloc(1, sizeof(*layout));
	struct placer placer = { .layout = layout, .entries = plan->entries.items, .offset = 0 };
	int r;

	if (!layout)
		return error_memory(err);
	layout->plan = plan_hold(plan);
	layout->options = *options;
	layout->parts = calloc(plan->parts.count, sizeof(struct span));
	r = layout->parts ? array_reserve(&layout->records, plan->entries.count + 2) : -ENOMEM;
	for (size_t i = 0; r == 0 && i < plan->parts.count; i++)
		r = add_part(&placer, i);
	if (r < 0 || add_end(&placer) < 0)
		return error_memory(err);
	layout->image = (struct image){ .size = placer.offset,
					.entries = plan->count,
					.is_private = plan->stack->is_private,
					.is_unaligned = options->align < NEWC_ALIGN,
					.walk = layout_walk };
	*result = TAKE(layout);
	return 0;
}
