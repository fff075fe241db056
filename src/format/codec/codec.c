#include "format/codec/codec.h"

#include "format/newc.h"

const struct codec *codec_detect(const char *bytes, size_t size)
{
	static const struct codec *const codecs[] = {
		&codec_gzip,  &codec_zstd, &codec_xz,        &codec_lzma,           &codec_lz4,
		&codec_bzip2, &codec_lzo,  &codec_lz4_frame, &codec_zstd_skippable,
	};

	for (size_t i = 0; i < COUNT_OF(codecs); i++)
		if (size >= codecs[i]->magic_size &&
		    memcmp(bytes, codecs[i]->magic, codecs[i]->magic_size) == 0)
			return codecs[i];
	return NULL;
}

/* Nothing marks the end of lz4 but a block of size 0, and a boot loader may append to the image. */
#define LZ4_CLOSING_NULS 4

uint64_t framing_tail(const struct segment_end *end)
{
	return end->codec == &codec_lz4 ? LZ4_CLOSING_NULS - MIN(end->nuls, LZ4_CLOSING_NULS) : 0;
}

uint64_t framing_gap(const struct segment_end *end, const struct codec *next)
{
	/* lz4 reads straight on into a stream that follows, whose headers must stay aligned. */
	bool joins = next == end->codec && end->nuls == 0 && !end->is_uneven;
	uint64_t gap = joins ? 0 : framing_tail(end);

	return end->codec && next ? gap : round_up(end->offset + gap, NEWC_ALIGN) - end->offset;
}
