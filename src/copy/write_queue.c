#include "copy/write_queue.h"

#include <string.h>

#define QUEUE_SIZE MIB

size_t write_queue_room(const struct write_queue *queue)
{
	return QUEUE_SIZE - queue->used;
}

static int extend_runs(struct write_queue *queue, uint64_t offset, size_t size)
{
	if (queue->runs.count == 0 || array_last(&queue->runs)->end != offset)
		return array_push(&queue->runs,
				  ((struct queued_run){ .offset = offset, .end = offset + size }));
	array_last(&queue->runs)->end += size;
	return 0;
}

int write_queue_add(struct write_queue *queue, uint64_t offset, const struct slice *slice,
		    const struct batch_item *item, struct error *err)
{
	char *room;

	assert(slice->size <= write_queue_room(queue));
	if (!queue->buffer)
		queue->buffer = malloc(QUEUE_SIZE);
	if (!queue->buffer || array_reserve(&queue->reads, 1) < 0 ||
	    extend_runs(queue, offset, slice->size) < 0)
		return error_memory(err);
	room = queue->buffer + queue->used;
	queue->used += slice->size;
	if (slice->kind == SLICE_MEMORY)
		memcpy(room, slice->bytes, slice->size);
	else if (slice->kind == SLICE_ZEROS)
		memset(room, 0, slice->size);
	else
		queue->reads.items[queue->reads.count++] =
			(struct read_request){ .fd = item->fd,
					       .buffer = room,
					       .size = slice->size,
					       .offset = slice->file_offset,
					       .owner = item };
	return 0;
}

int write_queue_read(struct write_queue *queue, struct error *err)
{
	const void *failed = NULL;
	int r = reads_run(&queue->ring, queue->reads.items, queue->reads.count, &failed);
	const struct batch_item *item = failed;

	queue->reads.count = 0;
	return item ? source_file_fail(&item->slice.source, item->fd, r, err) : 0;
}

void write_queue_rewind(struct write_queue *queue, uint64_t offset)
{
	queue->reads.count = 0;
	while (queue->runs.count > 0 && array_last(&queue->runs)->end > offset) {
		struct queued_run *run = array_last(&queue->runs);

		queue->used -= run->end - MAX(run->offset, offset);
		run->end = offset;
		queue->runs.count -= run->offset >= offset;
	}
}

int write_queue_send(struct write_queue *queue, struct sink *sink, struct error *err)
{
	const char *bytes = queue->buffer;
	int r = 0;

	assert(queue->reads.count == 0);
	for (size_t i = 0; r == 0 && i < queue->runs.count; i++) {
		const struct queued_run *run = &queue->runs.items[i];

		r = sink->write(sink, run->offset, bytes, run->end - run->offset, err);
		bytes += run->end - run->offset;
	}
	if (r == 0 && sink->wrote && queue->runs.count > 0)
		r = sink->wrote(sink, queue->runs.items[0].offset, array_last(&queue->runs)->end,
				err);
	queue->used = queue->runs.count = 0;
	return r;
}

void write_queue_cleanup(struct write_queue *queue)
{
	read_ring_cleanup(&queue->ring);
	free(queue->buffer);
	free(queue->runs.items);
	free(queue->reads.items);
}
