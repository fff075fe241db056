#include "format/stream.h"

#include "base/threads.h"

#define SIZE_WORTH_A_THREAD MIB
#define CHUNKS 16
#define CHUNK_SIZE (256 * KIB)

/*
 * A thread that decodes into a ring of chunks, a little before the reader needs them. It owns the
 * codec's state and the packed stream until the reader has seen the end or a failure.
 */
struct ahead {
	pthread_t thread;
	size_t taken; /* by the reader, of the chunk that is next */

	pthread_mutex_t lock; /* of the next four; a chunk is either side's as the counts say */
	pthread_cond_t changed;
	size_t produced, consumed;
	bool is_over; /* for either side */
	struct error err;
	struct {
		size_t size;
		char bytes[CHUNK_SIZE];
	} chunks[CHUNKS];
};

int stream_open(struct stream *stream, const struct cpio_input *input, uint64_t limit,
		struct error *err)
{
	*stream = (struct stream){ .input = input, .limit = limit };
	stream->bytes = stream->buffer = malloc(STREAM_WINDOW);
	return stream->buffer ? 0 : error_memory(err);
}

int stream_open_unpacked(struct stream *stream, struct stream *packed, const struct codec *codec,
			 uint64_t limit, struct error *err)
{
	int r = stream_open(stream, NULL, limit, err);

	if (r < 0)
		return r;
	stream->packed = packed;
	stream->codec = codec;
	stream->state = calloc(1, codec->state_size);
	r = stream->state ? codec->start(stream->state, err) : error_memory(err);
	if (r < 0)
		free(TAKE(stream->state));
	return r;
}

static int fill_from_input(struct stream *stream, size_t wanted, struct error *err)
{
	const struct cpio_input *input = stream->input;
	uint64_t offset = stream->position + stream->available;
	size_t size = MAX(wanted, input->read_ahead) - stream->available;
	int r = 0;

	size = MIN(size, stream->limit - offset);
	if (size > 0)
		r = input->read(input->context, stream->buffer + stream->available, size, offset,
				err);
	if (r < 0)
		return r;
	stream->available += size;
	stream->ends = offset + size == stream->limit;
	return 0;
}

/* Fills some of `room`, and lowers *size to that, which is 0 only at the end. */
static int decode(struct stream *stream, char *room, size_t *size, struct error *err)
{
	struct stream *packed = stream->packed;
	struct flow flow = { .out = room, .out_size = *size, .traits = &stream->traits };

	while (!stream->is_decoded && flow.out_size == *size) {
		int r = packed->available < CODEC_MAGIC_MAX
				? stream_fill(packed, STREAM_WINDOW, err)
				: 0;
		const char *problem;

		if (r < 0)
			return r;
		flow.in = packed->bytes;
		flow.in_size = packed->available;
		flow.in_ends = packed->ends;
		problem = stream->codec->step(stream->state, &flow);
		if (!problem && !flow.finished && flow.in == packed->bytes &&
		    flow.out_size == *size)
			problem = "cut short";
		if (problem)
			return error_set(err, -EBADMSG, "%s stream: %s", stream->codec->name,
					 problem);
		stream_consume(packed, flow.in - packed->bytes);
		stream->is_decoded = flow.finished;
	}
	*size -= flow.out_size;
	return 0;
}

/* Waits for room in the ring, or for a chunk. False if the caller has nothing more to do. */
static bool wait_for(struct ahead *ahead, bool wants_room)
{
	LOCKED(&ahead->lock);

	while (!ahead->is_over && ahead->produced - ahead->consumed == (wants_room ? CHUNKS : 0))
		pthread_cond_wait(&ahead->changed, &ahead->lock);
	return wants_room ? !ahead->is_over : ahead->produced > ahead->consumed;
}

/* Adds one to *count, which is `produced` or `consumed`. Given NULL, it ends the thread's work. */
static void announce(struct ahead *ahead, size_t *count)
{
	LOCKED(&ahead->lock);

	if (count)
		++*count;
	else
		ahead->is_over = true;
	pthread_cond_signal(&ahead->changed);
}

static void *decode_ahead(void *stream)
{
	struct ahead *ahead = ((struct stream *)stream)->ahead;

	while (wait_for(ahead, true)) {
		size_t index = ahead->produced % CHUNKS, *size = &ahead->chunks[index].size;
		int r;

		*size = CHUNK_SIZE;
		r = decode(stream, ahead->chunks[index].bytes, size, &ahead->err);
		announce(ahead, r == 0 && *size > 0 ? &ahead->produced : NULL);
	}
	return NULL;
}

/* Has the contract of decode(). */
static int ahead_read(struct ahead *ahead, char *room, size_t *size, struct error *err)
{
	size_t index = ahead->consumed % CHUNKS;

	if (!wait_for(ahead, false)) {
		*size = 0;
		return ahead->err.code
			       ? error_set(err, ahead->err.code, "%s", error_message(&ahead->err))
			       : 0;
	}
	*size = MIN(*size, ahead->chunks[index].size - ahead->taken);
	memcpy(room, ahead->chunks[index].bytes + ahead->taken, *size);
	ahead->taken += *size;
	if (ahead->taken == ahead->chunks[index].size) {
		ahead->taken = 0;
		announce(ahead, &ahead->consumed);
	}
	return 0;
}

void stream_cleanup(struct stream *stream)
{
	if (stream->ahead) {
		announce(stream->ahead, NULL);
		pthread_join(stream->ahead->thread, NULL);
		error_cleanup(&stream->ahead->err);
		free(stream->ahead);
	}
	if (stream->state && stream->codec->finish)
		stream->codec->finish(stream->state);
	free(stream->state);
	free(stream->buffer);
}

static int fill_from_codec(struct stream *stream, struct error *err)
{
	uint64_t before = stream->position + stream->available;
	char *room = stream->buffer + stream->available;
	size_t size = STREAM_WINDOW - stream->available;
	int r = stream->ahead ? ahead_read(stream->ahead, room, &size, err)
			      : decode(stream, room, &size, err);

	if (r < 0)
		return r;
	stream->available += size;
	stream->ends = size == 0;
	if (before + size > stream->limit)
		return error_set(err, -EFBIG, "unpacks to more than the limit of 16 GiB");
	if (before >= SIZE_WORTH_A_THREAD || before + size < SIZE_WORTH_A_THREAD)
		return 0;
	/* Where there can be no thread to decode ahead, the reader goes on decoding for itself. */
	stream->ahead = threads_available() > 1 ? calloc(1, sizeof(*stream->ahead)) : NULL;
	if (!stream->ahead)
		return 0;
	pthread_mutex_init(&stream->ahead->lock, NULL);
	pthread_cond_init(&stream->ahead->changed, NULL);
	if (thread_start(&stream->ahead->thread, decode_ahead, stream) < 0)
		free(TAKE(stream->ahead));
	return 0;
}

int stream_fill(struct stream *stream, size_t wanted, struct error *err)
{
	int r = 0;

	assert(wanted <= STREAM_WINDOW);
	if (stream->available >= wanted || stream->ends)
		return 0;
	stream->bytes = memmove(stream->buffer, stream->bytes, stream->available);
	while (r == 0 && stream->available < wanted && !stream->ends)
		r = stream->input ? fill_from_input(stream, wanted, err)
				  : fill_from_codec(stream, err);
	return r;
}

void stream_consume(struct stream *stream, size_t count)
{
	assert(count <= stream->available);
	stream->bytes += count;
	stream->available -= count;
	stream->position += count;
}

int stream_skip(struct stream *stream, uint64_t count, struct error *err)
{
	while (count > stream->available) {
		int r;

		count -= stream->available;
		stream_consume(stream, stream->available);
		if (stream->input) {
			uint64_t step = MIN(count, stream->limit - stream->position);

			stream->position += step;
			return step == count;
		}
		r = stream_fill(stream, 1, err);
		if (r < 0 || stream->available == 0)
			return r;
	}
	stream_consume(stream, count);
	return 1;
}

int stream_skip_nuls(struct stream *stream, struct error *err)
{
	for (size_t step = 1;; step = MIN(4 * step, STREAM_WINDOW)) {
		int r = stream_fill(stream, step, err);

		if (r < 0 || stream->available == 0)
			return r;
		if (!bytes_are_zero(stream->bytes, stream->available))
			break;
		stream_consume(stream, stream->available);
	}
	while (*stream->bytes == '\0')
		stream_consume(stream, 1);
	return 0;
}
