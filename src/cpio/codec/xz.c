/* xz and its forerunner, lzma. */
#include <lzma.h>

#include "cpio/codec/codec.h"

#define MEMORY_MAX (256 * MIB)

struct xz {
	lzma_stream stream;
	FUNCTION(lzma_stream_decoder);
	FUNCTION(lzma_alone_decoder);
	FUNCTION(lzma_code);
	FUNCTION(lzma_end);
};

static int xz_load(struct xz *xz, struct error *err)
{
	const struct symbol symbols[] = {
		SYMBOL(xz, lzma_stream_decoder),
		SYMBOL(xz, lzma_alone_decoder),
		SYMBOL(xz, lzma_code),
		SYMBOL(xz, lzma_end),
	};

	return codec_load("liblzma.so.5", symbols, COUNT_OF(symbols), err);
}

static int xz_start(void *state, struct error *err)
{
	struct xz *xz = state;
	int r = xz_load(xz, err);

	if (r == 0 && xz->lzma_stream_decoder(&xz->stream, MEMORY_MAX, 0) != LZMA_OK)
		return error_memory(err);
	return r;
}

static int lzma_start(void *state, struct error *err)
{
	struct xz *xz = state;
	int r = xz_load(xz, err);

	if (r == 0 && xz->lzma_alone_decoder(&xz->stream, MEMORY_MAX) != LZMA_OK)
		return error_memory(err);
	return r;
}

static const char *xz_step(void *state, struct flow *flow)
{
	struct xz *xz = state;
	lzma_stream *stream = &xz->stream;
	lzma_ret status;

	stream->next_in = (const uint8_t *)flow->in;
	stream->avail_in = flow->in_size;
	stream->next_out = (uint8_t *)flow->out;
	stream->avail_out = flow->out_size;
	status = xz->lzma_code(stream, LZMA_RUN);
	flow_advance(flow, flow->in_size - stream->avail_in, flow->out_size - stream->avail_out);
	flow->finished = status == LZMA_STREAM_END;
	if (status == LZMA_OK || status == LZMA_STREAM_END || status == LZMA_BUF_ERROR)
		return NULL;
	return status == LZMA_MEMLIMIT_ERROR ? "needs more than 256 MiB of memory" : "damaged data";
}

static void xz_finish(void *state)
{
	struct xz *xz = state;

	if (xz->lzma_end)
		xz->lzma_end(&xz->stream);
}

const struct codec codec_xz = {
	.name = "xz",
	.magic = "\3757zXZ\0",
	.magic_size = 6,
	.state_size = sizeof(struct xz),
	.start = xz_start,
	.step = xz_step,
	.finish = xz_finish,
};

const struct codec codec_lzma = {
	.name = "lzma",
	.magic = "\x5d\0\0",
	.magic_size = 3,
	.state_size = sizeof(struct xz),
	.start = lzma_start,
	.step = xz_step,
	.finish = xz_finish,
};
