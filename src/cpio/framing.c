#include "cpio/framing.h"

#include "cpio/newc.h"

/* Nothing marks the end of lz4 but a block of size 0, and a boot loader may append to the image. */
#define LZ4_CLOSING_NULS 4

uint64_t framing_tail(const struct segment_end *end)
{
	return end->codec == &codec_lz4 ? LZ4_CLOSING_NULS - MIN(end->nuls, LZ4_CLOSING_NULS) : 0;
}

uint64_t framing_gap(const struct segment_end *end, const struct codec *next)
{
	/* lz4 takes a further stream for more of the same, unless a NUL or two lie between. */
	uint64_t gap = next == end->codec && end->nuls == 0 ? 0 : framing_tail(end);

	return end->codec && next ? gap : round_up(end->offset + gap, NEWC_ALIGN) - end->offset;
}
