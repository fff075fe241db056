#include "layout/layout.h"

#include <string.h>

struct planner {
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

static int add_record(struct planner *planner, enum record_kind kind, uint32_t entry,
		      uint32_t namesize, uint64_t size)
{
	struct record record = {
		.offset = planner->offset, .entry = entry, .namesize = namesize, .kind = kind
	};

	assert(namesize <= NEWC_NAMESIZE_MAX);
	planner->offset += size;
	return array_push(&planner->layout->records, record);
}

/* The longest name field that makes a head of this size. */
static uint32_t namesize_for(uint64_t head_size)
{
	return MIN(head_size - NEWC_HEADER_SIZE, NEWC_NAMESIZE_MAX);
}

static int add_filler(struct planner *planner, uint32_t filler, uint64_t size)
{
	const struct layout *layout = planner->layout;
	const struct record *last = layout->records.count > 0 ? array_last(&layout->records) : NULL;

	if (!last || last->kind != RECORD_FILLERS || last->namesize != namesize_for(size))
		return add_record(planner, RECORD_FILLERS, filler, namesize_for(size), size);
	planner->offset += size;
	return 0;
}

/* Takes up *padding with fillers until no more than `slack` is left of it. */
static int add_fillers(struct planner *planner, uint32_t filler, uint64_t slack, uint64_t *padding)
{
	/* Always with a padded name, which is how readers know a filler. */
	uint64_t least = newc_head_size(planner->entries[filler].name_length + 2);
	int r = 0;

	while (*padding < least)
		*padding += planner->layout->options.align;
	while (r == 0 && *padding > slack) {
		uint64_t size = MIN(*padding, NEWC_HEAD_MAX);

		if (*padding - size > slack && *padding - size < least)
			size = *padding - least;
		r = add_filler(planner, filler, size);
		*padding -= size;
	}
	return r;
}

static bool wants_alignment(const struct layout_options *options, const struct entry *entry)
{
	return options->align >= NEWC_ALIGN && entry->flags & ENTRY_ALIGNABLE &&
	       entry->size >= (uint64_t)options->align + (options->without_fillers != NULL);
}

static uint64_t padding_to_align(const struct planner *planner, uint64_t head)
{
	return round_up(planner->offset + head, planner->layout->options.align) -
	       (planner->offset + head);
}

static uint32_t namesize_without_fillers(const struct planner *planner, const struct entry *entry)
{
	uint32_t namesize = entry->name_length + 1;
	uint64_t padded = namesize + padding_to_align(planner, NEWC_HEADER_SIZE + namesize);
	char name[NEWC_NAMESIZE_MAX];

	if (padded <= NEWC_NAMESIZE_MAX)
		return padded;
	planner->layout->options.without_fillers(
		"%s: left unaligned, since the padding would pass the kernel's limit on names",
		entry_name(entry, name));
	return namesize;
}

static int add_entry(struct planner *planner, uint32_t index, uint32_t filler)
{
	const struct layout_options *options = &planner->layout->options;
	const struct entry *entry = &planner->entries[index];
	uint32_t namesize = entry->name_length + 1;

	if (wants_alignment(options, entry) && options->without_fillers) {
		namesize = namesize_without_fillers(planner, entry);
	} else if (wants_alignment(options, entry)) {
		uint64_t head = newc_head_size(namesize), slack = NEWC_HEAD_MAX - head;
		uint64_t padding = padding_to_align(planner, head);

		if (padding > slack && add_fillers(planner, filler, slack, &padding) < 0)
			return -ENOMEM;
		if (padding > 0)
			namesize = namesize_for(head + padding);
		assert(padding_to_align(planner, newc_head_size(namesize)) == 0);
	}
	return add_record(planner, RECORD_ENTRY, index, namesize,
			  newc_head_size(namesize) + round_up(entry->size, NEWC_ALIGN));
}

static int add_entries(struct planner *planner, const struct part *part)
{
	int r = 0;

	for (uint32_t i = 0; r == 0 && i < part->count; i++)
		r = add_entry(planner, part->first + i, part->filler);
	if (r == 0)
		r = add_record(planner, RECORD_TRAILER, 0, sizeof(NEWC_TRAILER),
			       newc_head_size(sizeof(NEWC_TRAILER)));
	planner->offset = round_up(planner->offset, NEWC_END_ALIGN);
	return r;
}

/* The node of a range in a file, or NULL. */
static const struct node *range_of(const struct planner *planner, const struct part *part)
{
	const struct node *node = part_is_range(part) ? planner->entries[part->first].node : NULL;

	return node && !(node->flags & NODE_IN_MEMORY) ? node : NULL;
}

static bool continues(const struct node *before, const struct node *range)
{
	return before && range && before->location == range->location &&
	       before->offset + before->size == range->offset;
}

/* A range can be cloned only if it keeps its place within a block. */
static uint64_t start_of(const struct planner *planner, const struct part *part,
			 const struct part *before)
{
	const struct node *range = range_of(planner, part);
	uint64_t align = planner->layout->options.align, start = planner->offset;

	if (before && !continues(range_of(planner, before), range))
		start = round_up(start + (before->kind == PART_PACKED ? NEWC_NULS_AFTER_PACKED : 0),
				 NEWC_ALIGN);
	if (range && !part->follows_cut && align >= NEWC_ALIGN && range->size >= align &&
	    part->kind != PART_BOOTCONFIG && range->offset % NEWC_ALIGN == 0)
		start += (align + range->offset % align - start % align) % align;
	return start;
}

static int add_part(struct planner *planner, size_t index)
{
	const struct part *part = &planner->layout->plan->parts.items[index];
	struct span *span = &planner->layout->parts[index];
	int r = 0;

	span->offset = start_of(planner, part, index > 0 ? part - 1 : NULL);
	if (span->offset > planner->offset)
		r = add_record(planner, RECORD_GAP, 0, 0, span->offset - planner->offset);
	if (r == 0 && part_is_range(part))
		r = add_record(planner, RECORD_RANGE, part->first, 0,
			       planner->entries[part->first].node->size);
	else if (r == 0)
		r = add_entries(planner, part);
	span->end = planner->offset;
	return r;
}

int layout_new(struct plan *plan, const struct layout_options *options, struct layout **result,
	       struct error *err)
{
	AUTO(layout) struct layout *layout = calloc(1, sizeof(*layout));
	struct planner planner = { .layout = layout, .entries = plan->entries.items, .offset = 0 };
	int r;

	if (!layout)
		return error_memory(err);
	layout->plan = plan_hold(plan);
	layout->options = *options;
	layout->parts = calloc(plan->parts.count, sizeof(struct span));
	r = layout->parts ? array_reserve(&layout->records, plan->entries.count + 2) : -ENOMEM;
	for (size_t i = 0; r == 0 && i < plan->parts.count; i++)
		r = add_part(&planner, i);
	if (r < 0 || add_record(&planner, RECORD_GAP, 0, 0, 0) < 0)
		return error_memory(err);
	layout->image = (struct image){ .size = planner.offset,
					.entries = plan->count,
					.is_private = plan->is_private,
					.is_unaligned = options->align < NEWC_ALIGN,
					.walk = layout_walk };
	*result = TAKE(layout);
	return 0;
}
