/* Decoding xz and its forerunner, lzma, both with liblzma. */
#include <endian.h>
#include <lzma.h>

#include "base/library.h"
#include "format/codec/xz_headers.h"

#define LIBLZMA_MEMORY_MAX (256 * MIB)

/* The start of the state of either codec. */
struct liblzma {
	lzma_stream stream;
	FUNCTION(lzma_stream_decoder);
	FUNCTION(lzma_alone_decoder);
	FUNCTION(lzma_code);
	FUNCTION(lzma_end);
};

static int liblzma_start(struct liblzma *library, bool is_xz, struct error *err)
{
	int r = LIBRARY_LOAD("liblzma.so.5", err, SYMBOL(library, lzma_stream_decoder),
			     SYMBOL(library, lzma_alone_decoder), SYMBOL(library, lzma_code),
			     SYMBOL(library, lzma_end));
	lzma_ret status;

	if (r < 0)
		return r;
	status = is_xz ? library->lzma_stream_decoder(&library->stream, LIBLZMA_MEMORY_MAX, 0)
		       : library->lzma_alone_decoder(&library->stream, LIBLZMA_MEMORY_MAX);
	return status == LZMA_OK ? 0 : error_memory(err);
}

/* A codec's step, over no more than the first `in_size` and `out_size` bytes of the flow. */
static const char *liblzma_step(struct liblzma *library, struct flow *flow, size_t in_size,
				size_t out_size)
{
	lzma_stream *stream = &library->stream;
	lzma_ret status;

	stream->next_in = (const uint8_t *)flow->in;
	stream->avail_in = in_size;
	stream->next_out = (uint8_t *)flow->out;
	stream->avail_out = out_size;
	status = library->lzma_code(stream, LZMA_RUN);
	flow_advance(flow, in_size - stream->avail_in, out_size - stream->avail_out);
	flow->finished = status == LZMA_STREAM_END;
	if (status == LZMA_OK || status == LZMA_STREAM_END || status == LZMA_BUF_ERROR)
		return NULL;
	if (status == LZMA_OPTIONS_ERROR)
		return "has a filter or an option that this liblzma lacks; recompress it";
	return status == LZMA_MEMLIMIT_ERROR ? "needs more than 256 MiB of memory" : "damaged data";
}

static void liblzma_finish(void *state)
{
	struct liblzma *library = state;

	library->lzma_end(&library->stream);
}

struct xz {
	struct liblzma library;
	struct xz_headers headers;
};

static int xz_start(void *state, struct error *err)
{
	return liblzma_start(state, true, err);
}

static const char *xz_step(void *state, struct flow *flow)
{
	struct xz *xz = state;
	const char *start = flow->in;
	const char *problem = liblzma_step(&xz->library, flow, flow->in_size, flow->out_size);

	if (!problem)
		xz_headers_read(&xz->headers, start, flow->in - start, flow->traits);
	return problem;
}

const struct codec codec_xz = {
	.name = "xz",
	.magic = "\3757zXZ\0",
	.magic_size = 6,
	.state_size = sizeof(struct xz),
	.start = xz_start,
	.step = xz_step,
	.finish = liblzma_finish,
};

#define SIZE_AT 5
#define HEADER_SIZE 13

/*
 * lzma ends at the size in its header or, without one, at a marker. Given both, the kernel stops
 * at the size and takes the marker for the next segment.
 */
struct lzma {
	struct liblzma library;
	char header[HEADER_SIZE];
	unsigned surplus; /* bytes read after the last was written */
};

static int lzma_start(void *state, struct error *err)
{
	return liblzma_start(state, false, err);
}

static uint64_t stated_size(const struct lzma *lzma)
{
	uint64_t size;

	memcpy(&size, lzma->header + SIZE_AT, sizeof(size));
	return le64toh(size);
}

static const char *read_header(struct lzma *lzma, struct flow *flow)
{
	size_t done = lzma->library.stream.total_in, count = MIN(flow->in_size, HEADER_SIZE - done);

	memcpy(lzma->header + done, flow->in, count);
	if (done + count == HEADER_SIZE && stated_size(lzma) == 0)
		flow->traits->flaw = "the kernel cannot read lzma whose header gives a size of 0";
	return liblzma_step(&lzma->library, flow, count, flow->out_size);
}

/*
 * liblzma does not say whether it met a marker, so the end is fed to it a byte at a time. Without
 * a marker it wants at most one byte beyond the last that it writes; with one, at least two.
 */
static const char *read_end(struct lzma *lzma, struct flow *flow, uint64_t left)
{
	const char *problem =
		liblzma_step(&lzma->library, flow, MIN(flow->in_size, 1), flow->out_size);

	if (left > 0 || stated_size(lzma) == 0 || ++lzma->surplus < 2)
		return problem;
	flow->traits->flaw = "the kernel reads lzma with a size or an end marker, not both";
	/* liblzma 5.4 takes a marker that comes in pieces for damage, once it has all of it. */
	flow->finished |= problem != NULL;
	return NULL;
}

static const char *lzma_step(void *state, struct flow *flow)
{
	struct lzma *lzma = state;
	uint64_t left;

	if (lzma->library.stream.total_in < HEADER_SIZE)
		return read_header(lzma, flow);
	/* An unknown size is the largest, so its end is never near. */
	left = stated_size(lzma) - lzma->library.stream.total_out;
	if (left <= 1)
		return read_end(lzma, flow, left);
	return liblzma_step(&lzma->library, flow, flow->in_size, MIN(flow->out_size, left - 1));
}

const struct codec codec_lzma = {
	.name = "lzma",
	.magic = "\x5d\0\0",
	.magic_size = 3,
	.state_size = sizeof(struct lzma),
	.start = lzma_start,
	.step = lzma_step,
	.finish = liblzma_finish,
};
