#include "cpio/codec/liblzma.h"
#include "cpio/codec/xz_headers.h"

struct xz {
	struct liblzma library;
	struct xz_headers headers;
};

static int xz_start(void *state, struct error *err)
{
	struct liblzma *library = &((struct xz *)state)->library;
	int r = liblzma_load(library, err);

	if (r == 0 &&
	    library->lzma_stream_decoder(&library->stream, LIBLZMA_MEMORY_MAX, 0) != LZMA_OK)
		return error_memory(err);
	return r;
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

static void xz_finish(void *state)
{
	liblzma_finish(&((struct xz *)state)->library);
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
