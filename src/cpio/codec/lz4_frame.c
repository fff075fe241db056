#include <lz4frame.h>

#include "cpio/codec/codec.h"

struct lz4_frame {
	LZ4F_dctx *context;
	FUNCTION(LZ4F_createDecompressionContext);
	FUNCTION(LZ4F_decompress);
	FUNCTION(LZ4F_isError);
	FUNCTION(LZ4F_freeDecompressionContext);
};

static int lz4_frame_start(void *state, struct error *err)
{
	struct lz4_frame *lz4 = state;
	const struct symbol symbols[] = {
		SYMBOL(lz4, LZ4F_createDecompressionContext),
		SYMBOL(lz4, LZ4F_decompress),
		SYMBOL(lz4, LZ4F_isError),
		SYMBOL(lz4, LZ4F_freeDecompressionContext),
	};
	int r = library_load("liblz4.so.1", symbols, COUNT_OF(symbols), err);

	if (r < 0)
		return r;
	lz4->LZ4F_createDecompressionContext(&lz4->context, LZ4F_VERSION);
	return lz4->context ? 0 : error_memory(err);
}

static const char *lz4_frame_step(void *state, struct flow *flow)
{
	struct lz4_frame *lz4 = state;
	size_t read = flow->in_size, written = flow->out_size;
	size_t status =
		lz4->LZ4F_decompress(lz4->context, flow->out, &written, flow->in, &read, NULL);

	if (lz4->LZ4F_isError(status))
		return "damaged data";
	flow_advance(flow, read, written);
	flow->finished = status == 0;
	return NULL;
}

static void lz4_frame_finish(void *state)
{
	struct lz4_frame *lz4 = state;

	if (lz4->context)
		lz4->LZ4F_freeDecompressionContext(lz4->context);
}

const struct codec codec_lz4_frame = {
	.name = "lz4",
	.magic = "\x04\x22\x4d\x18",
	.magic_size = 4,
	.refusal = "an lz4 frame, which the kernel does not read; use lz4 -l",
	.state_size = sizeof(struct lz4_frame),
	.start = lz4_frame_start,
	.step = lz4_frame_step,
	.finish = lz4_frame_finish,
};
