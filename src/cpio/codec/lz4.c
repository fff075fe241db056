/*
 * The legacy lz4 format: a magic number, then blocks that each follow their size. Nothing marks
 * the end, so the kernel reads on until a size of zero or the end of the image.
 */
#include <endian.h>
#include <lz4.h>
#include <string.h>

#include "cpio/codec/codec.h"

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
	const struct symbol symbol = SYMBOL((struct lz4 *)state, LZ4_decompress_safe);

	return codec_load("liblz4.so.1", &symbol, 1, err);
}

static const char *read_size(struct lz4 *lz4, struct flow *flow)
{
	uint32_t size = 0;

	if (flow->in_size >= sizeof(size))
		memcpy(&size, flow->in, sizeof(size));
	size = le32toh(size);
	flow->finished = size == 0;
	if (flow->finished)
		return NULL;
	if (size != MAGIC && size > PACKED_MAX)
		return "damaged, or not followed by the four NULs that end it for the kernel";
	lz4->packed_size = size == MAGIC ? 0 : size;
	flow_advance(flow, sizeof(size), 0);
	return NULL;
}

static const char *gather(struct lz4 *lz4, struct flow *flow)
{
	size_t count = MIN(flow->in_size, lz4->packed_size - lz4->gathered);
	int size;

	memcpy(lz4->packed + lz4->gathered, flow->in, count);
	flow_advance(flow, count, 0);
	lz4->gathered += count;
	if (lz4->gathered < lz4->packed_size)
		return NULL;
	size = lz4->LZ4_decompress_safe(lz4->packed, lz4->plain, (int)lz4->packed_size, BLOCK_SIZE);
	if (size < 0)
		return "damaged data";
	lz4->plain_size = size;
	lz4->packed_size = lz4->gathered = lz4->delivered = 0;
	return NULL;
}

static const char *lz4_step(void *state, struct flow *flow)
{
	struct lz4 *lz4 = state;
	size_t count = MIN(flow->out_size, lz4->plain_size - lz4->delivered);

	if (count == 0)
		return lz4->packed_size ? gather(lz4, flow) : read_size(lz4, flow);
	memcpy(flow->out, lz4->plain + lz4->delivered, count);
	flow_advance(flow, 0, count);
	lz4->delivered += count;
	return NULL;
}

static void lz4_finish(void *state)
{
}

const struct codec codec_lz4 = {
	.name = "lz4",
	.magic = "\x02\x21\x4c\x18",
	.magic_size = 4,
	.state_size = sizeof(struct lz4),
	.start = lz4_start,
	.step = lz4_step,
	.finish = lz4_finish,
};
