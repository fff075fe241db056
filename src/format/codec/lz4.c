/*
 * lz4's legacy format, which the kernel reads, and its frame format, which only a tar may have. The
 * legacy format is a magic number, then blocks that each follow their size. Nothing marks the end,
 * so the kernel reads on until a size of zero or the end of the image.
 */
#include <endian.h>
#include <lz4.h>
#include <lz4frame.h>

#include "base/library.h"
#include "format/codec/codec.h"

#define MAGIC 0x184c2102
#define BLOCK_SIZE (8 << 20)
#define PACKED_MAX LZ4_COMPRESSBOUND(BLOCK_SIZE)

struct lz4 {
	FUNCTION(LZ4_decompress_safe);
	size_t packed_size, gathered; /* of the block on its way in */
	size_t plain_size, delivered; /* of the block on its way out */
	char packed[PACKED_MAX];
	char plain[BLOCK_SIZE];
};

static int lz4_start(void *state, struct error *err)
{
	return LIBRARY_LOAD("liblz4.so.1", err, SYMBOL((struct lz4 *)state, LZ4_decompress_safe));
}

static const char *lz4_step(void *state, struct flow *flow)
{
	struct lz4 *lz4 = state;
	int size;

	if (flow_deliver(flow, lz4->plain, &lz4->delivered, lz4->plain_size))
		return NULL;
	if (lz4->packed_size == 0) {
		uint32_t word = 0;

		if (flow->in_size >= sizeof(word))
			memcpy(&word, flow->in, sizeof(word));
		word = le32toh(word);
		if (word != MAGIC && word > PACKED_MAX)
			return "damaged, or not followed by the four NULs that end it for the "
			       "kernel";
		flow->finished = word == 0;
		lz4->packed_size = word == MAGIC ? 0 : word;
		flow_advance(flow, flow->finished ? 0 : sizeof(word), 0);
		return NULL;
	}
	if (!flow_gather(flow, lz4->packed, &lz4->gathered, lz4->packed_size))
		return NULL;
	size = lz4->LZ4_decompress_safe(lz4->packed, lz4->plain, (int)lz4->packed_size, BLOCK_SIZE);
	if (size < 0)
		return "damaged data";
	lz4->plain_size = size;
	lz4->packed_size = lz4->gathered = lz4->delivered = 0;
	return NULL;
}

const struct codec codec_lz4 = {
	.name = "lz4",
	.magic = "\x02\x21\x4c\x18",
	.magic_size = 4,
	.state_size = sizeof(struct lz4),
	.start = lz4_start,
	.step = lz4_step,
};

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
	int r = LIBRARY_LOAD("liblz4.so.1", err, SYMBOL(lz4, LZ4F_createDecompressionContext),
			     SYMBOL(lz4, LZ4F_decompress), SYMBOL(lz4, LZ4F_isError),
			     SYMBOL(lz4, LZ4F_freeDecompressionContext));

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
