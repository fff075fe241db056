#include "copy/outbox.h"

#include <string.h>

#define OUTBOX_SIZE MIB

size_t outbox_room(const struct outbox *outbox)
{
	return OUTBOX_SIZE - outbox->used;
}

static int extend_runs(struct outbox *outbox, uint64_t offset, size_t size)
{
	if (outbox->runs.count == 0 || array_last(&outbox->runs)->end != offset)
		return array_push(&outbox->runs,
				  ((struct outbox_run){ .offset = offset, .end = offset + size }));
	array_last(&outbox->runs)->end += size;
	return 0;
}

int outbox_add(struct outbox *outbox, uint64_t offset, const struct slice *slice,
	       const struct batch_item *item, struct error *err)
{
	char *room;

	assert(slice->size <= outbox_room(outbox));
	if (!outbox->buffer)
		outbox->buffer = malloc(OUTBOX_SIZE);
	if (!outbox->buffer || array_reserve(&outbox->reads, 1) < 0 ||
	    extend_runs(outbox, offset, slice->size) < 0)
		return error_memory(err);
	room = outbox->buffer + outbox->used;
	outbox->used += slice->size;
	if (slice->kind == SLICE_MEMORY)
		memcpy(room, slice->bytes, slice->size);
	else if (slice->kind == SLICE_ZEROS)
		memset(room, 0, slice->size);
	else
		outbox->reads.items[outbox->reads.count++] =
			(struct read_request){ .fd = item->fd,
					       .buffer = room,
					       .size = slice->size,
					       .offset = slice->origin_offset,
					       .owner = item };
	return 0;
}

int outbox_read(struct outbox *outbox, struct error *err)
{
	const void *failed = NULL;
	int r = reads_run(&outbox->ring, outbox->reads.items, outbox->reads.count, &failed);
	const struct batch_item *item = failed;

	outbox->reads.count = 0;
	return item ? origin_fail(&item->slice.origin, item->fd, r, err) : 0;
}

void outbox_rewind(struct outbox *outbox, uint64_t offset)
{
	outbox->reads.count = 0;
	while (outbox->runs.count > 0 && array_last(&outbox->runs)->end > offset) {
		struct outbox_run *run = array_last(&outbox->runs);

		outbox->used -= run->end - MAX(run->offset, offset);
		run->end = offset;
		outbox->runs.count -= run->offset >= offset;
	}
}

int outbox_send(struct outbox *outbox, struct sink *sink, struct error *err)
{
	const char *bytes = outbox->buffer;
	int r = 0;

	assert(outbox->reads.count == 0);
	for (size_t i = 0; r == 0 && i < outbox->runs.count; i++) {
		const struct outbox_run *run = &outbox->runs.items[i];

		r = sink->write(sink, run->offset, bytes, run->end - run->offset, err);
		bytes += run->end - run->offset;
	}
	if (r == 0 && sink->wrote && outbox->runs.count > 0)
		r = sink->wrote(sink, outbox->runs.items[0].offset, array_last(&outbox->runs)->end,
				err);
	outbox->used = outbox->runs.count = 0;
	return r;
}

void outbox_cleanup(struct outbox *outbox)
{
	read_ring_cleanup(&outbox->ring);
	free(outbox->buffer);
	free(outbox->runs.items);
	free(outbox->reads.items);
}
