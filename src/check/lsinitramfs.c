#include "check/lsinitramfs.h"

#define CANNOT "Debian's lsinitramfs cannot list it, since "

/* A count of NULs is accepted if it is a multiple of the unit; with a unit of 0, only none is. */
static const struct decompressor {
	const struct codec *codecs[4];
	unsigned unit_between, unit_after;
	bool takes_one_stream;
} decompressors[] = {
	{ .codecs = { &codec_gzip }, .unit_after = 1 },
	/* Debian builds the zstd program with zlib and liblzma. */
	{ .codecs = { &codec_zstd, &codec_gzip, &codec_xz, &codec_lzma } },
	{ .codecs = { &codec_xz }, .unit_between = 4, .unit_after = 4 },
	{ .codecs = { &codec_lz4 } },
	{ .codecs = { &codec_lzo }, .unit_after = 1, .takes_one_stream = true },
};

#define ALL_REFUSE ((1U << COUNT_OF(decompressors)) - 1)

static bool takes_nuls(unsigned unit, uint64_t count)
{
	return count == 0 || (unit > 0 && count % unit == 0);
}

static bool takes_codec(const struct decompressor *decompressor, const struct codec *codec)
{
	for (size_t i = 0; i < COUNT_OF(decompressor->codecs); i++)
		if (decompressor->codecs[i] == codec)
			return true;
	return false;
}

void lsinitramfs_add_member(struct lsinitramfs *state, const struct cpio_member *member)
{
	state->misses_members |=
		state->packed_is_closed && !member_is_trailer(member) && !member_is_filler(member);
	if (member->packed)
		state->packed_is_closed |= member_is_trailer(member);
	else
		state->raw_is_open = !member_is_trailer(member);
}

void lsinitramfs_add_segment(struct lsinitramfs *state, const struct cpio_segment *segment)
{
	bool is_further = state->first != NULL;
	uint64_t gap = is_further ? segment->offset - state->end : 0;

	state->end = segment->offset + segment->size;
	if (!segment->codec) {
		state->has_late_raw |= state->first != NULL;
		return;
	}
	/* NULs at the very start pass for a raw archive. */
	state->raw_is_open |= segment->index == 0 && segment->offset > 0;
	if (!state->first)
		state->first = segment->codec;
	state->mixes |= segment->codec != state->first;
	for (size_t i = 0; i < COUNT_OF(decompressors); i++)
		if (!takes_codec(&decompressors[i], segment->codec) ||
		    !takes_nuls(decompressors[i].unit_between, gap) ||
		    (decompressors[i].takes_one_stream && is_further))
			state->refusers |= 1U << i;
}

/*
 * Advises --compress only for gzip, zstd and xz. The one other that vcpio writes is lz4, and what
 * ends lz4 for the kernel is too much for the lz4 program.
 */
static void warn_of_mixture(const struct codec *first, const char *what, struct diagnostics *sink)
{
	if (first != &codec_gzip && first != &codec_zstd && first != &codec_xz)
		diagnose_warning(sink, "lsinitramfs", "",
				 CANNOT "%s follows %s; decompress that source, or use --flatten",
				 what, first->name);
	else
		diagnose_warning(sink, "lsinitramfs", "",
				 CANNOT
				 "%s follows %s; use --compress %s to end that, and --flatten "
				 "to have all of it listed",
				 what, first->name, first->name);
}

bool lsinitramfs_finish(struct lsinitramfs *state, uint64_t size, struct diagnostics *sink)
{
	/* The bzip2 program passes over whatever follows its own streams. */
	if (state->first == &codec_bzip2 && state->packed_is_closed)
		return true;
	for (size_t i = 0; i < COUNT_OF(decompressors); i++)
		if (!takes_nuls(decompressors[i].unit_after, size - state->end))
			state->refusers |= 1U << i;
	if (state->has_bootconfig)
		diagnose_warning(sink, "lsinitramfs", "",
				 CANNOT "it ends with a bootconfig; use vcpio list in its place");
	else if (!state->first)
		diagnose_warning(sink, "lsinitramfs", "",
				 CANNOT "none of it is compressed; leave out --compress");
	else if (state->has_late_raw)
		warn_of_mixture(state->first, "raw data", sink);
	else if (state->refusers == ALL_REFUSE && (state->mixes || state->first == &codec_lzo))
		warn_of_mixture(state->first, state->mixes ? "another compression" : "something",
				sink);
	else if (state->refusers == ALL_REFUSE && state->first != &codec_bzip2)
		diagnose_warning(sink, "lsinitramfs", "",
				 CANNOT
				 "NULs follow %s data; it lists a flattened image that is raw, "
				 "or has gzip, xz or zstd",
				 state->first->name);
	else if (state->raw_is_open || !state->packed_is_closed)
		diagnose_warning(sink, "lsinitramfs", "",
				 CANNOT "an archive in it has no trailer; pack that source again");
	else
		return true;
	return false;
}
