#include "copy/worker.h"

#include <fcntl.h>
#include <string.h>

#define QUEUE_SIZE MIB

static size_t write_queue_room(const struct write_queue *queue)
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

/* Adds `slice`, which must fit, for `offset`. A file's bytes come with write_queue_read(). */
static int write_queue_add(struct write_queue *queue, uint64_t offset, const struct slice *slice,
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

static int write_queue_read(struct write_queue *queue, struct error *err)
{
	const void *failed = NULL;
	int r = reads_run(&queue->ring, queue->reads.items, queue->reads.count, &failed);
	const struct batch_item *item = failed;

	queue->reads.count = 0;
	return item ? source_file_fail(&item->slice.source, item->fd, r, err) : 0;
}

/* Forgets all from this destination offset on, and all reads. */
static void write_queue_rewind(struct write_queue *queue, uint64_t offset)
{
	queue->reads.count = 0;
	while (queue->runs.count > 0 && array_last(&queue->runs)->end > offset) {
		struct queued_run *run = array_last(&queue->runs);

		queue->used -= run->end - MAX(run->offset, offset);
		run->end = offset;
		queue->runs.count -= run->offset >= offset;
	}
}

static int write_queue_send(struct write_queue *queue, struct sink *sink, struct error *err)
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

static void write_queue_cleanup(struct write_queue *queue)
{
	read_ring_cleanup(&queue->ring);
	free(queue->buffer);
	free(queue->runs.items);
	free(queue->reads.items);
}

/* The kernel writes dirty pages back after about this long. */
#define DIRTY_AGE_MAX (35 * SECOND)

void worker_cleanup(struct worker *worker)
{
	batch_cleanup(&worker->batch);
	write_queue_cleanup(&worker->queue);
	free(worker->extents.items);
}

static int read_and_check(struct worker *worker)
{
	int r = write_queue_read(&worker->queue, worker->err);

	if (r == 0)
		r = batch_check(&worker->batch, worker->err);
	if (r < 0)
		return r;
	worker->checked = worker->position;
	report_add(&worker->report, &worker->unchecked);
	worker->unchecked = (struct report){ 0 };
	return 0;
}

int worker_drain(struct worker *worker)
{
	int r = read_and_check(worker);

	if (r < 0)
		return r;
	r = write_queue_send(&worker->queue, worker->job->sink, worker->err);
	worker->sink_failed = r < 0;
	return r;
}

/* The next `size` bytes of the item. */
static struct slice next_piece(const struct worker *worker, const struct batch_item *item,
			       uint64_t size)
{
	struct slice piece = item->slice;

	slice_advance(&piece, worker->position - piece.offset);
	piece.size = size;
	return piece;
}

/* A file that spans batches is counted with its first, or for its tail with its last. */
static void count_file(struct worker *worker, const struct batch_item *item, enum reason reason)
{
	bool is_continued = item->slice.offset == worker->batch.offset &&
			    item->slice.file_offset > 0 && reason != REASON_TAILS;

	if (item->slice.kind == SLICE_FILE && !(worker->reasons & 1U << reason) && !is_continued)
		worker->unchecked.not_shared[reason].files++;
	worker->reasons |= 1U << reason;
}

static int write_next(struct worker *worker, const struct batch_item *item, uint64_t size,
		      enum reason reason)
{
	const struct copy_job *job = worker->job;
	int r = 0;

	if (size > 0)
		count_file(worker, item, reason);
	while (r == 0 && size > 0) {
		struct slice piece =
			next_piece(worker, item, MIN(size, write_queue_room(&worker->queue)));

		if (job->sink->write)
			r = write_queue_add(&worker->queue, job_destination(job, piece.offset),
					    &piece, item, worker->err);
		report_wrote(&worker->unchecked, reason, piece.size);
		worker->position += piece.size;
		size -= piece.size;
		if (r == 0 && write_queue_room(&worker->queue) == 0)
			r = worker_drain(worker);
	}
	return r;
}

static int write_refused(struct worker *worker, const struct batch_item *item, uint64_t size,
			 enum reason reason)
{
	const struct copy_job *job = worker->job;
	const struct source_file *source = &item->slice.source;
	int r;

	if (reason_is_refusal(reason) && source->is_mounted)
		reason = REASON_OUT_OF_REACH;
	if (!reason_is_refusal(reason) || job->options->reflink != REFLINK_ALWAYS)
		return write_next(worker, item, size, reason);
	/* Cloning from a file that has shrunk is refused too. */
	r = source_file_check(source, item->fd, worker->err);
	if (r < 0)
		return r;
	worker->sink_failed = true;
	return error_set(worker->err, reason_errno(reason), "%s: cannot share the blocks of %s: %s",
			 job->sink->label, source->path, reason_text(reason));
}

static int share_next(struct worker *worker, const struct batch_item *item, uint64_t size)
{
	const struct copy_job *job = worker->job;
	struct share share = {
		.fd = item->fd,
		.source = &item->slice.source,
		.from = next_piece(worker, item, size).file_offset,
		.to = job_destination(job, worker->position),
		.size = size,
		.extents = &worker->extents,
	};
	int r = job->sink->share(job->sink, &share, worker->err);

	worker->sink_failed = r < 0;
	if (r != 0)
		return r < 0 ? r : write_refused(worker, item, size, r);
	worker->unchecked.shared += size;
	worker->unchecked.spooled += share.source->is_spool ? size : 0;
	worker->position += size;
	return 0;
}

/* A cloned partial block would be unshared again by the header after it. */
static int copy_data(struct worker *worker, const struct batch_item *item, uint64_t size)
{
	uint64_t block = worker->job->sink->block;
	uint64_t start = job_destination(worker->job, worker->position);
	uint64_t head = MIN(round_up(start, block) - start, size);
	uint64_t whole = round_down(size - head, block);
	int r = write_next(worker, item, head, REASON_TAILS);

	if (r == 0 && whole > 0)
		r = share_next(worker, item, whole);
	return r < 0 ? r : write_next(worker, item, size - head - whole, REASON_TAILS);
}

/* A clone would bring the hole along, and GRUB cannot read one on Btrfs. */
static int copy_hole(struct worker *worker, const struct batch_item *item, uint64_t size)
{
	struct sink *sink = worker->job->sink;
	uint64_t start = job_destination(worker->job, worker->position);

	if (!worker->keeps_holes || size == 0)
		return write_next(worker, item, size, REASON_HOLES);
	worker->unchecked.holes += size;
	worker->position += size;
	return sink->skip(sink, start, size, worker->err);
}

static enum reason probe(struct worker *worker, const struct batch_item *item)
{
	const struct source_file *source = &item->slice.source;
	struct sink *sink = worker->job->sink;

	/* nodatacow is a property of each file. */
	if (!worker->has_probed || worker->probed_dev != source->stamp.dev ||
	    worker->probed_reason == REASON_NODATACOW)
		worker->probed_reason = sink->probe(sink, item->fd);
	worker->has_probed = true;
	worker->probed_dev = source->stamp.dev;
	return worker->probed_reason;
}

static enum reason obstacle(struct worker *worker, const struct batch_item *item)
{
	const struct copy_job *job = worker->job;
	const struct slice *slice = &item->slice;
	uint64_t block = job->sink->block;

	if (job->options->reflink == REFLINK_NEVER)
		return REASON_DISABLED;
	if (job->sink->refusal != REASON_NONE)
		return job->sink->refusal;
	if (slice->source.stamp.size < block || (slice->source.is_spool && slice->size < block))
		return REASON_SMALL;
	if (job_destination(job, slice->offset) % block != slice->file_offset % block)
		return REASON_UNALIGNED;
	return probe(worker, item);
}

static bool is_replaced(const struct worker *worker, const struct source_file *source)
{
	const struct stat *replaced = worker->job->options->replaced;

	return replaced && replaced->st_dev == source->stamp.dev &&
	       replaced->st_ino == source->stamp.ino;
}

/* FIEMAP would write all of a spool to the disk, of which only a part may be needed. */
static int map_extents(struct worker *worker, const struct batch_item *item,
		       const struct slice *rest, enum reason reason)
{
	uint64_t at = rest->file_offset, end = at + rest->size;

	if (rest->source.is_dense)
		return extents_assume_data(at, end, &worker->extents);
	if (reason == REASON_NONE && worker->job->sink->clones_on_btrfs &&
	    !is_replaced(worker, &rest->source))
		return extents_map_quickly(item->fd, at, end, &worker->extents);
	return extents_map(item->fd, at, end, &worker->extents);
}

static int copy_extents(struct worker *worker, const struct batch_item *item,
			const struct slice *rest, enum reason reason)
{
	const extent_array *extents = &worker->extents;
	uint64_t at = rest->file_offset, end = at + rest->size;
	bool minds_sharing = reason == REASON_NONE && is_replaced(worker, &rest->source);
	int r = map_extents(worker, item, rest, reason);

	if (r < 0)
		return source_file_fail(&rest->source, item->fd, r, worker->err);
	for (size_t i = 0; r == 0 && i < extents->count; i++) {
		uint64_t start = extents->items[i].offset;
		bool is_shared = extents->items[i].is_shared;
		enum reason own = minds_sharing && !is_shared ? REASON_REPLACED : reason;

		while (i + 1 < extents->count &&
		       extents->items[i + 1].offset == extents->items[i].end &&
		       (!minds_sharing || extents->items[i + 1].is_shared == is_shared))
			i++;
		r = copy_hole(worker, item, start - at);
		at = extents->items[i].end;
		if (r == 0)
			r = own ? write_refused(worker, item, at - start, own)
				: copy_data(worker, item, at - start);
	}
	return r < 0 ? r : copy_hole(worker, item, end - at);
}

static int copy_item(struct worker *worker, const struct batch_item *item)
{
	uint64_t size = item->slice.offset + item->slice.size - worker->position;
	struct slice rest = next_piece(worker, item, size);
	enum reason reason;

	worker->reasons = 0;
	if (rest.kind != SLICE_FILE)
		return write_next(worker, item, size, REASON_HEADERS);
	reason = obstacle(worker, item);
	if (reason == REASON_SMALL || (reason != REASON_NONE && !worker->keeps_holes))
		return write_refused(worker, item, size, reason);
	return copy_extents(worker, item, &rest, reason);
}

/* A clone waits for its source's dirty pages; better that they all be on their way by then. */
static void start_writeback(struct worker *worker)
{
	int64_t recently = clock_now(CLOCK_REALTIME_COARSE) - DIRTY_AGE_MAX;

	array_each(item, &worker->batch.items)
		if (item->fd >= 0 && item->slice.source.stamp.ctime > recently &&
		    obstacle(worker, item) == REASON_NONE)
			sync_file_range(item->fd, (off_t)item->slice.file_offset,
					(off_t)item->slice.size, SYNC_FILE_RANGE_WRITE);
}

static int copy_unchecked(struct worker *worker)
{
	int r = batch_open(&worker->batch, worker->err);

	if (r < 0)
		return r;
	start_writeback(worker);
	worker->position = worker->checked;
	array_each(item, &worker->batch.items)
		if (r == 0 && item->slice.offset + item->slice.size > worker->position)
			r = copy_item(worker, item);
	return r < 0 ? r : read_and_check(worker);
}

int worker_copy_batch(struct worker *worker)
{
	const struct copy_job *job = worker->job;
	int r;

	worker->checked = worker->batch.offset;
	worker->keeps_holes = job->options->keeps_holes && job->sink->skip;
	r = copy_unchecked(worker);
	if (r < 0 && !worker->sink_failed && batch_fall_back(&worker->batch)) {
		error_cleanup(worker->err);
		write_queue_rewind(&worker->queue, job_destination(job, worker->checked));
		worker->unchecked = (struct report){ 0 };
		worker->keeps_holes = false; /* every byte of a wrong clone must be overwritten */
		r = copy_unchecked(worker);
	}
	batch_close(&worker->batch);
	return r;
}
