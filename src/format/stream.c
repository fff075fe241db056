#include "format/stream.h"

#define SIZE_WORTH_A_THREAD MIB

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
	return stream->state ? codec->start(stream->state, err) : error_memory(err);
}

void stream_cleanup(struct stream *stream)
{
	ahead_stop(stream->ahead);
	if (stream->state)
		stream->codec->finish(stream->state);
	free(stream->state);
	free(stream->buffer);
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

static int decode(void *context, char *room, size_t *size, struct error *err)
{
	struct stream *stream = context, *packed = stream->packed;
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
	if (before < SIZE_WORTH_A_THREAD && before + size >= SIZE_WORTH_A_THREAD)
		stream->ahead = ahead_start(decode, stream);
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

static size_t leading_nuls(const char *bytes, size_t size)
{
	size_t count = 0;

	if (bytes_are_zero(bytes, size))
		return size;
	while (count < size && bytes[count] == '\0')
		count++;
	return count;
}

int stream_skip_nuls(struct stream *stream, struct error *err)
{
	for (size_t step = 1;; step = MIN(4 * step, STREAM_WINDOW)) {
		int r = stream_fill(stream, step, err);

		if (r < 0 || stream->available == 0)
			return r;
		stream_consume(stream, leading_nuls(stream->bytes, stream->available));
		if (stream->available > 0)
			return 0;
	}
}
