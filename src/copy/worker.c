#include "copy/worker.h"

#include <fcntl.h>

#define BATCH_SLICES_MAX 1024
#define QUEUE_SIZE MIB
/* The kernel writes dirty pages back after about this long. */
#define DIRTY_AGE_MAX (35 * SECOND)

static int take_slice(void *context, const struct slice *slice, struct error *err)
{
	struct batch *batch = context;
	struct batch_item item = { .slice = *slice, .fd = -1 };
	const void *kept = "";

	if (batch->items.count == BATCH_SLICES_MAX ||
	    (slice->kind == SLICE_FILE && batch->files_left-- == 0))
		return SLICE_STOP;
	if (slice->kind == SLICE_FILE)
		kept = item.slice.source.path = arena_string(&batch->arena, slice->source.path);
	else if (slice->kind == SLICE_MEMORY)
		kept = item.slice.bytes = arena_copy(&batch->arena, slice->bytes, slice->size);
	if (!kept || array_push(&batch->items, item) < 0)
		return error_memory(err);
	batch->end += slice->size;
	return 0;
}

int worker_take_batch(struct worker *worker, const struct image *image, uint64_t offset,
		      uint64_t end, size_t files)
{
	struct batch *batch = &worker->batch;
	int r;

	arena_cleanup(&batch->arena);
	batch->items.count = 0;
	batch->offset = batch->end = offset;
	batch->files_left = files;
	r = image_walk(image, offset, end - offset, take_slice, batch, worker->err);
	return MIN(r, 0);
}

struct opener {
	struct batch *batch;
	const struct user *user;
	struct error *err;
};

static bool is_closed_file(const struct batch_item *item)
{
	return item->slice.kind == SLICE_FILE && item->fd < 0;
}

/* Opens the files that are this user's to open. A failure stands unless there is a spare. */
static int open_as_user(void *context)
{
	const struct opener *opener = context;

	array_each(item, &opener->batch->items) {
		if (!is_closed_file(item) || item->slice.opener != opener->user)
			continue;
		item->fd = source_file_open(&item->slice.source, opener->err);
		if (item->fd < 0 && item->slice.spare) {
			error_cleanup(opener->err);
			item->slice = slice_from_spare(&item->slice);
			item->fd = source_file_open(&item->slice.source, opener->err);
		}
		if (item->fd < 0)
			return item->fd;
	}
	return 0;
}

/* Opens each file, or else its spare. */
static int batch_open(struct batch *batch, struct error *err)
{
	array_each(item, &batch->items) {
		struct opener opener = { .batch = batch, .user = item->slice.opener, .err = err };
		int r = is_closed_file(item) ? user_run(opener.user, open_as_user, &opener) : 0;

		if (r < 0)
			return err->code
				       ? r
				       : error_cause(err, r, "cannot act as the user behind sudo");
	}
	return 0;
}

static void batch_close(struct batch *batch)
{
	array_each(item, &batch->items)
		fd_cleanup(&item->fd);
}

/* Closes the files and turns to their spares; false if none has one. */
static bool batch_fall_back(struct batch *batch)
{
	bool any = false;

	batch_close(batch);
	array_each(item, &batch->items) {
		any |= item->slice.spare != NULL;
		if (item->slice.spare)
			item->slice = slice_from_spare(&item->slice);
	}
	return any;
}

static size_t write_queue_room(const struct write_queue *queue)
{
	return QUEUE_SIZE - queue->used;
}

/* Adds `slice`, which must fit, for `offset`. A file's bytes come with read_and_check(). */
static int write_queue_add(struct write_queue *queue, uint64_t offset, const struct slice *slice,
			   const struct batch_item *item, struct error *err)
{
	char *room;

	assert(slice->size <= write_queue_room(queue));
	if (!queue->buffer)
		queue->buffer = malloc(QUEUE_SIZE);
	if (!queue->buffer || array_reserve(&queue->reads, 1) < 0 ||
	    array_reserve(&queue->runs, 1) < 0)
		return error_memory(err);
	if (queue->runs.count == 0 || array_last(&queue->runs)->end != offset)
		queue->runs.items[queue->runs.count++].offset = offset;
	array_last(&queue->runs)->end = offset + slice->size;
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

void worker_cleanup(struct worker *worker)
{
	batch_close(&worker->batch);
	free(worker->batch.items.items);
	arena_cleanup(&worker->batch.arena);
	read_ring_cleanup(&worker->queue.ring);
	free(worker->queue.buffer);
	free(worker->queue.runs.items);
	free(worker->queue.reads.items);
	free(worker->extents.items);
}

/* Does the queued reads, and then checks that no file of the batch has changed. */
static int read_and_check(struct worker *worker)
{
	struct write_queue *queue = &worker->queue;
	const void *owner = NULL;
	int r = reads_run(&queue->ring, queue->reads.items, queue->reads.count, &owner);
	const struct batch_item *failed = owner;

	queue->reads.count = 0;
	if (failed)
		return source_file_fail(&failed->slice.source, failed->fd, r, worker->err);
	array_each(item, &worker->batch.items) {
		r = item->fd >= 0 ? source_file_check(&item->slice.source, item->fd, worker->err)
				  : 0;
		if (r < 0)
			return r;
	}
	worker->checked = worker->position;
	report_add(&worker->report, &worker->unchecked);
	worker->unchecked = (struct report){ 0 };
	return 0;
}

int worker_drain(struct worker *worker)
{
	struct write_queue *queue = &worker->queue;
	struct sink *sink = worker->job->sink;
	const char *bytes = queue->buffer;
	int r = read_and_check(worker);

	if (r < 0)
		return r;
	for (size_t i = 0; r == 0 && i < queue->runs.count; i++) {
		const struct queued_run *run = &queue->runs.items[i];

		r = sink->write(sink, run->offset, bytes, run->end - run->offset, worker->err);
		bytes += run->end - run->offset;
	}
	if (r == 0 && sink->wrote && queue->runs.count > 0)
		r = sink->wrote(sink, queue->runs.items[0].offset, array_last(&queue->runs)->end,
				worker->err);
	queue->used = queue->runs.count = 0;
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

/* Counts a file once for each reason: with its first batch or, for its tail, with its last. */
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

/* Shares whole blocks only: a partial one would be unshared again by the header after it. */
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

/*
 * Skips a hole or writes it out. A clone would bring it along, and GRUB cannot read one on Btrfs.
 */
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

/* Why the item's blocks cannot be shared, or REASON_NONE. */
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
	/* One probe stands for a filesystem, except that nodatacow is a property of each file. */
	if (!worker->has_probed || worker->probed_dev != slice->source.stamp.dev ||
	    worker->probed_reason == REASON_NODATACOW)
		worker->probed_reason = job->sink->probe(job->sink, item->fd);
	worker->has_probed = true;
	worker->probed_dev = slice->source.stamp.dev;
	return worker->probed_reason;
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
