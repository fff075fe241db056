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

	return library_load("liblz4.so.1", &symbol, 1, err);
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
	int size;

	if (!flow_gather(flow, lz4->packed, &lz4->gathered, lz4->packed_size))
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

	if (flow_deliver(flow, lz4->plain, &lz4->delivered, lz4->plain_size))
		return NULL;
	return lz4->packed_size ? gather(lz4, flow) : read_size(lz4, flow);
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
