#include "format/codec/xz_headers.h"

#define UNIT 4 /* blocks are padded to it, and their headers measured in it */
#define STREAM_HEADER_SIZE 12
#define CHECK_AT 7
#define CHECK_CRC32 1
#define CRC32_SIZE 4

/* A block's flags. */
#define MORE_FILTERS 0x03 /* how many come before LZMA2 */
#define HAS_PACKED_SIZE 0x40
#define HAS_PLAIN_SIZE 0x80

/* The first byte of an LZMA2 chunk is 0 at the end, and else at least one of these. */
#define CHUNK_PACKED 0x80
#define CHUNK_WITH_PROPERTIES 0xc0

/* The size of the header that is being gathered, as far as its first byte tells. */
static size_t header_size(const struct xz_headers *headers)
{
	unsigned first = headers->bytes[0];

	if (headers->place == XZ_AT_STREAM)
		return STREAM_HEADER_SIZE;
	if (first == 0)
		return 1;
	if (headers->place == XZ_AT_BLOCK)
		return (first + 1) * UNIT;
	return first >= CHUNK_WITH_PROPERTIES ? 6 : first >= CHUNK_PACKED ? 5 : 3;
}

/* Seven bits a byte, and nine bytes at most. */
static const unsigned char *skip_number(const unsigned char *at)
{
	for (int i = 0; i < 8 && *at & 0x80; i++)
		at++;
	return at + 1;
}

static void take_block_header(struct xz_headers *headers, struct codec_traits *traits)
{
	unsigned flags = headers->bytes[1];
	const unsigned char *filter = headers->bytes + 2;

	/* The index, which follows the last block, begins with a NUL. */
	headers->place = headers->bytes[0] == 0 ? XZ_DONE : XZ_AT_CHUNK;
	if (headers->place == XZ_DONE || !(flags & MORE_FILTERS))
		return;
	if (flags & HAS_PACKED_SIZE)
		filter = skip_number(filter);
	if (flags & HAS_PLAIN_SIZE)
		filter = skip_number(filter);
	if ((flags & MORE_FILTERS) > 1)
		traits->flaw = "the kernel reads xz with at most one filter before LZMA2";
	else if (filter[0] < XZ_X86 || filter[0] > XZ_RISCV)
		traits->flaw = "the kernel reads no xz with --delta, or any filter but BCJ";
	else if (filter[1] != 0)
		traits->flaw = "the kernel reads no xz whose BCJ filter has a start offset";
	else
		traits->branch_filters |= 1U << filter[0];
}

void xz_headers_read(struct xz_headers *headers, const char *bytes, size_t size,
		     struct codec_traits *traits)
{
	const unsigned char *head = headers->bytes;
	uint64_t start = headers->position;

	headers->position += size;
	while (!traits->flaw && headers->place != XZ_DONE &&
	       headers->next + headers->gathered < headers->position) {
		headers->bytes[headers->gathered] =
			bytes[headers->next + headers->gathered - start];
		if (++headers->gathered < header_size(headers))
			continue;
		headers->next += headers->gathered;
		headers->gathered = 0;
		if (headers->place == XZ_AT_STREAM) {
			if (head[CHECK_AT] > CHECK_CRC32)
				traits->flaw =
					"the kernel reads xz only with --check=crc32 or none";
			headers->check_size = head[CHECK_AT] == CHECK_CRC32 ? CRC32_SIZE : 0;
			headers->place = XZ_AT_BLOCK;
		} else if (headers->place == XZ_AT_BLOCK) {
			take_block_header(headers, traits);
		} else if (head[0] != 0) {
			const unsigned char *length = head + (head[0] >= CHUNK_PACKED ? 3 : 1);

			headers->next += (length[0] << 8 | length[1]) + 1;
		} else {
			headers->next = round_up(headers->next, UNIT) + headers->check_size;
			headers->place = XZ_AT_BLOCK;
		}
	}
}
