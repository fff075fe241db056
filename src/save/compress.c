/*
 * Each worker takes the next chunk. The one whose chunk has the turn gives its bytes straight to
 * the sink. The others keep theirs, and whoever ends a turn passes on those that are finished.
 */
#include "save/compress.h"

#include "base/io.h"
#include "base/threads.h"

/* Bounds the memory for what waits behind a large chunk. */
#define WAITING_MAX (32 * MIB)

struct waiting {
	byte_array bytes;
	bool is_finished;
};

struct crew {
	const struct compression *compression;
	const struct image *image;
	chunk_array *chunks;
	struct chunk_sink *sink;
	unsigned cores;

	pthread_mutex_t lock; /* of the rest */
	pthread_cond_t changed;
	struct waiting *waiting; /* for each chunk; its worker's until it is finished */
	size_t next, turn, waiting_size;
	bool has_lent_cores; /* to the compressor of one chunk */
	struct error err;
};

struct worker {
	struct packing packing; /* first, for emit() */
	struct crew *crew;
	size_t index;
	bool has_turn;
	void *state; /* NULL until the compressor has started */
	char *in;
};

static void worker_cleanup(struct worker *worker)
{
	const struct compressor *compressor = worker->crew->compression->compressor;

	if (worker->state && compressor->finish)
		compressor->finish(worker->state);
	free(worker->state);
	free(worker->in);
	free(worker->packing.room);
}

static int worker_start(struct worker *worker)
{
	const struct compressor *compressor = worker->crew->compression->compressor;
	AUTO_FREE void *state = calloc(1, compressor->state_size);
	int r;

	worker->in = malloc(PACK_STEP);
	worker->packing.room = malloc(PACK_ROOM);
	r = state && worker->in && worker->packing.room
		    ? compressor->start(state, worker->packing.err)
		    : error_memory(worker->packing.err);
	if (r == 0)
		worker->state = TAKE(state);
	return r;
}

/* Begins the chunk that has the turn, with what has been kept of it. */
static int pass_on(struct crew *crew, size_t index, struct error *err)
{
	AUTO(array) byte_array bytes = crew->waiting[index].bytes;
	int r = crew->sink->begin(crew->sink, index, err);

	if (r == 0 && bytes.count > 0)
		r = crew->sink->put(crew->sink, bytes.items, bytes.count, err);
	LOCKED(&crew->lock);
	crew->waiting[index].bytes = (byte_array){ 0 };
	crew->waiting_size -= bytes.count;
	return r;
}

/* Returns 1 if the worker has the turn, or 0 if it may keep `size` more bytes. */
static int wait_for_room(struct crew *crew, size_t index, size_t size)
{
	LOCKED(&crew->lock);

	while (crew->err.code == 0 && crew->turn != index &&
	       crew->waiting_size + size > WAITING_MAX)
		pthread_cond_wait(&crew->changed, &crew->lock);
	if (crew->err.code < 0 || crew->turn == index)
		return crew->err.code ?: 1;
	crew->waiting_size += size;
	return 0;
}

static int emit(struct packing *packing, const void *bytes, size_t size)
{
	struct worker *worker = (struct worker *)packing;
	struct crew *crew = worker->crew;
	int r = size > 0 ? wait_for_room(crew, worker->index, size) : 0;

	if (r < 0 || size == 0)
		return r;
	if (r == 0)
		return bytes_append(&crew->waiting[worker->index].bytes, bytes, size) < 0
			       ? error_memory(packing->err)
			       : 0;
	r = worker->has_turn ? 0 : pass_on(crew, worker->index, packing->err);
	worker->has_turn = true;
	return r ?: crew->sink->put(crew->sink, bytes, size, packing->err);
}

/* A large chunk may be the last to finish, and a single one is. One such at a time gets all cores.
 */
static bool borrow_cores(struct crew *crew, const struct chunk *chunk)
{
	LOCKED(&crew->lock);

	if (crew->has_lent_cores ||
	    (chunk->size <= PACK_STEP && crew->chunks->count >= crew->cores))
		return false;
	return crew->has_lent_cores = true;
}

static int pack(struct worker *worker, struct chunk *chunk)
{
	struct packing *packing = &worker->packing;
	struct crew *crew = worker->crew;
	int r = worker->state ? 0 : worker_start(worker);
	bool has_cores = borrow_cores(crew, chunk);

	packing->threads = has_cores ? crew->cores : 1;
	packing->size = chunk->size;
	packing->in = worker->in;
	for (packing->offset = 0; r == 0 && packing->offset < chunk->size;
	     packing->offset += PACK_STEP) {
		packing->in_size = MIN(chunk->size - packing->offset, PACK_STEP);
		r = image_read(crew->image, worker->in, packing->in_size,
			       chunk->offset + packing->offset, packing->err)
			    ?: crew->compression->compressor->step(worker->state, packing);
	}
	chunk->unpadded_size = packing->unpadded_size;
	LOCKED(&crew->lock);
	crew->has_lent_cores &= !has_cores;
	return r;
}

/* Returns whether the caller is to pass the chunk on, since it has the turn. */
static bool mark_finished(struct crew *crew, size_t index)
{
	LOCKED(&crew->lock);

	crew->waiting[index].is_finished = true;
	return crew->turn == index;
}

/* Returns whether the caller is to pass the next chunk on too. */
static bool end_turn(struct crew *crew)
{
	LOCKED(&crew->lock);

	pthread_cond_broadcast(&crew->changed);
	return ++crew->turn < crew->chunks->count && crew->waiting[crew->turn].is_finished;
}

static bool take_next(struct crew *crew, size_t *index)
{
	LOCKED(&crew->lock);

	*index = crew->next++;
	return crew->err.code == 0 && *index < crew->chunks->count;
}

static void *work(void *context)
{
	struct crew *crew = context;
	struct error err = { 0 };
	AUTO(worker)
	struct worker worker = {
		.packing = { .level = crew->compression->level, .emit = emit, .err = &err },
		.crew = crew
	};
	int r = 0;

	while (r == 0 && take_next(crew, &worker.index)) {
		size_t index = worker.index;

		worker.has_turn = false;
		r = crew->chunks->items[index].is_to_pack
			    ? pack(&worker, &crew->chunks->items[index])
			    : 0;
		if (r < 0 || !mark_finished(crew, index))
			continue;
		r = worker.has_turn ? 0 : pass_on(crew, index, &err);
		while (r == 0 && end_turn(crew))
			r = pass_on(crew, ++index, &err);
	}
	LOCKED(&crew->lock);
	error_keep_first(&crew->err, &err);
	pthread_cond_broadcast(&crew->changed);
	return NULL;
}

int compress_chunks(const struct compression *compression, const struct image *image,
		    chunk_array *chunks, struct chunk_sink *sink, struct error *err)
{
	AUTO_FREE struct waiting *waiting = calloc(chunks->count + 1, sizeof(*waiting));
	struct crew crew = { .compression = compression,
			     .image = image,
			     .chunks = chunks,
			     .sink = sink,
			     .cores = threads_available(),
			     .lock = PTHREAD_MUTEX_INITIALIZER,
			     .changed = PTHREAD_COND_INITIALIZER,
			     .waiting = waiting };
	int r;

	if (!waiting)
		return error_memory(err);
	threads_run(MIN(crew.cores, chunks->count), work, &crew);
	for (size_t i = 0; i < chunks->count; i++)
		free(waiting[i].bytes.items);
	r = crew.err.code;
	error_keep_first(err, &crew.err);
	return r;
}

struct writer {
	struct chunk_sink sink; /* first, for its operations */
	const struct layout *layout;
	const struct copy_options *options;
	chunk_array chunks;
	struct stream_sink out;
	struct report *report;
};

static int write_out(struct writer *writer, const char *bytes, size_t size, enum reason reason,
		     struct error *err)
{
	int r = io_write(writer->out.fd, bytes, size);

	report_wrote(writer->report, reason, size);
	return r < 0 ? error_cause(err, r, "%s: cannot write", writer->out.sink.label) : 0;
}

static int write_gap(struct writer *writer, size_t index, struct error *err)
{
	AUTO(array) byte_array bytes = { 0 };
	int r = chunks_put_between(writer->layout, &writer->chunks, index, writer->report->written,
				   &bytes, err);

	return r < 0 || bytes.count == 0
		       ? r
		       : write_out(writer, bytes.items, bytes.count, REASON_HEADERS, err);
}

static int writer_begin(struct chunk_sink *sink, size_t index, struct error *err)
{
	struct writer *writer = (struct writer *)sink;
	const struct chunk *chunk = &writer->chunks.items[index];
	const struct image *image = &writer->layout->image;
	int r = write_gap(writer, index, err);

	if (writer->options->proceed)
		writer->options->proceed(writer->options->context, chunk->offset, image->size);
	if (r < 0 || chunk->is_to_pack)
		return r;
	return copy_range(image, chunk->offset, chunk->size, &writer->out.sink, writer->options,
			  writer->report, err);
}

static int writer_put(struct chunk_sink *sink, const char *bytes, size_t size, struct error *err)
{
	return write_out((struct writer *)sink, bytes, size, REASON_COMPRESSED, err);
}

static uint64_t count_packed_files(const struct plan *plan)
{
	uint64_t count = 0;

	array_each(part, &plan->parts) {
		if (part->codec || part->stays_raw)
			continue;
		count += part->kind != PART_ENTRIES;
		for (uint32_t i = part->first;
		     part->kind == PART_ENTRIES && i < part->first + part->count; i++)
			count += S_ISREG(plan->entries.items[i].node->mode) &&
				 plan->entries.items[i].size > 0;
	}
	return count;
}

int compress_write(const struct compression *compression, const struct layout *layout,
		   const struct copy_options *options, const char *label, int fd,
		   struct report *report, struct error *err)
{
	struct writer writer = { .sink = { .begin = writer_begin, .put = writer_put },
				 .layout = layout,
				 .options = options,
				 .out = stream_sink_of(label, fd, REASON_COMPRESSED),
				 .report = report };
	int r = chunks_cut(layout, compression, &writer.chunks) < 0 ? error_memory(err) : 0;

	if (r == 0)
		r = compress_chunks(compression, &layout->image, &writer.chunks, &writer.sink, err);
	if (r == 0)
		r = write_gap(&writer, writer.chunks.count, err);
	free(writer.chunks.items);
	report->not_shared[REASON_COMPRESSED].files += count_packed_files(layout->plan);
	report->size = report->written;
	return r;
}
