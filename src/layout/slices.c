/* From the records of a layout to slices. A header is rendered when it is asked for. */
#include <string.h>
#include <sys/sysmacros.h>

#include "layout/layout.h"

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

/* With a count of 2, bsdtar would take the repeat for a hard link to itself. */
static struct entry filler_of(const struct entry *folder)
{
	struct entry filler = *folder;

	filler.nlink = 1;
	return filler;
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

static int offer_data(const struct node *node, uint64_t at, uint64_t size, struct slice_walk *walk)
{
	struct node_image room;
	struct range data;

	if (size == 0)
		return 0;
	data = node_data(node, &room);
	return slice_walk_offer_range(walk, at, data.image, data.offset, size);
}

static int offer_part(const struct part *part, uint64_t at, struct slice_walk *walk)
{
	return slice_walk_offer_range(walk, at, part->image, part->offset, part->size);
}

static int offer_record(const struct layout *layout, const struct record *record,
			struct slice_walk *walk)
{
	const struct plan *plan = layout->plan;
	const struct entry *entry;
	uint64_t head = newc_head_size(record->namesize);
	struct entry filler;
	int r = 0;

	switch (record->kind) {
	case RECORD_ENTRY:
		entry = &plan->entries.items[record->entry];
		r = offer_head(layout, entry, record->offset, record->namesize, walk);
		return r != 0 ? r
			      : offer_data(entry->node, record->offset + head, entry->size, walk);
	case RECORD_FILLERS:
		filler = filler_of(&plan->entries.items[record->entry]);
		while (r == 0 && walk->offset < MIN(record[1].offset, walk->end))
			r = offer_head(layout, &filler,
				       record->offset +
					       round_down(walk->offset - record->offset, head),
				       record->namesize, walk);
		return r;
	case RECORD_TRAILER:
		return offer_head(layout, NULL, record->offset, record->namesize, walk);
	case RECORD_RANGE:
		return offer_part(&plan->parts.items[record->entry], record->offset, walk);
	default:
		return 0;
	}
}

int layout_walk(const struct image *image, struct slice_walk *walk)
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
