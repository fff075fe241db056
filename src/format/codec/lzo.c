/*
 * lzop's format: a header, then blocks that each follow two sizes and a checksum, then a size of
 * zero. The format allows other numbers of checksums, but the kernel always skips exactly one.
 */
#include <endian.h>
#include <lzo/lzo1x.h>

#include "base/library.h"
#include "format/codec/codec.h"

#define MAGIC "\x89LZO\0\r\n\x1a\n"
#define VERSION_AT 9
#define VERSION_LEAST 0x0940
#define FLAGS_AT 17
#define NAME_LENGTH_AT 33
#define WORD 4
#define BLOCK_HEAD (3 * (size_t)WORD)
#define BLOCK_SIZE (256 * KIB)

#define HAS_ADLER32 0x1
#define HAS_CRC32 0x100
/* Checksums of the packed bytes, an extra field, and a filter. */
#define HAS_UNREADABLE (0x2 | 0x200 | 0x40 | 0x800)

struct lzo {
	FUNCTION(lzo1x_decompress_safe);
	FUNCTION(lzo_adler32);
	FUNCTION(lzo_crc32);
	uint32_t flags;  /* 0 until the header has been read */
	size_t gathered; /* of the header or block on its way in */
	size_t plain_size, delivered;
	char packed[BLOCK_HEAD + BLOCK_SIZE];
	char plain[BLOCK_SIZE];
};

static int lzo_start(void *state, struct error *err)
{
	struct lzo *lzo = state;

	return LIBRARY_LOAD("liblzo2.so.2", err, SYMBOL(lzo, lzo1x_decompress_safe),
			    SYMBOL(lzo, lzo_adler32), SYMBOL(lzo, lzo_crc32));
}

static bool gather(struct lzo *lzo, struct flow *flow, size_t wanted)
{
	return flow_gather(flow, lzo->packed, &lzo->gathered, wanted);
}

static uint32_t word_at(const struct lzo *lzo, size_t offset)
{
	uint32_t word;

	memcpy(&word, lzo->packed + offset, sizeof(word));
	return be32toh(word);
}

static const char *read_header(struct lzo *lzo, struct flow *flow)
{
	uint32_t flags;

	if (!gather(lzo, flow, NAME_LENGTH_AT + 1))
		return NULL;
	flags = word_at(lzo, FLAGS_AT);
	if (memcmp(lzo->packed, MAGIC, VERSION_AT) != 0 ||
	    word_at(lzo, VERSION_AT) >> 16 < VERSION_LEAST)
		return "damaged header";
	if (flags & HAS_UNREADABLE || !(flags & HAS_ADLER32) == !(flags & HAS_CRC32))
		return "the kernel reads it only with one checksum and no filter; use lzop's "
		       "defaults";
	if (gather(lzo, flow, NAME_LENGTH_AT + 1 + (uint8_t)lzo->packed[NAME_LENGTH_AT] + WORD)) {
		lzo->flags = flags;
		lzo->gathered = 0;
	}
	return NULL;
}

static bool unpack_block(struct lzo *lzo, uint32_t plain_size, uint32_t packed_size)
{
	const unsigned char *packed = (unsigned char *)lzo->packed + BLOCK_HEAD;
	unsigned char *plain = (unsigned char *)lzo->plain;
	lzo_uint size = plain_size;

	if (packed_size == plain_size)
		memcpy(plain, packed, size);
	else if (lzo->lzo1x_decompress_safe(packed, packed_size, plain, &size, NULL) != LZO_E_OK)
		return false;
	return size == plain_size &&
	       word_at(lzo, BLOCK_HEAD - WORD) == (lzo->flags & HAS_CRC32
							   ? lzo->lzo_crc32(0, plain, size)
							   : lzo->lzo_adler32(1, plain, size));
}

static const char *lzo_step(void *state, struct flow *flow)
{
	struct lzo *lzo = state;
	uint32_t plain_size, packed_size;

	if (flow_deliver(flow, lzo->plain, &lzo->delivered, lzo->plain_size))
		return NULL;
	if (!lzo->flags)
		return read_header(lzo, flow);
	if (!gather(lzo, flow, WORD))
		return NULL;
	plain_size = word_at(lzo, 0);
	flow->finished = plain_size == 0;
	if (flow->finished || !gather(lzo, flow, BLOCK_HEAD))
		return NULL;
	packed_size = word_at(lzo, WORD);
	if (plain_size > BLOCK_SIZE || packed_size > plain_size)
		return "damaged, or a block is larger than the kernel's 256 KiB";
	if (!gather(lzo, flow, BLOCK_HEAD + packed_size))
		return NULL;
	if (!unpack_block(lzo, plain_size, packed_size))
		return "damaged data";
	lzo->plain_size = plain_size;
	lzo->gathered = lzo->delivered = 0;
	return NULL;
}

const struct codec codec_lzo = {
	.name = "lzo",
	.magic = MAGIC,
	.magic_size = 4,
	.state_size = sizeof(struct lzo),
	.start = lzo_start,
	.step = lzo_step,
};
