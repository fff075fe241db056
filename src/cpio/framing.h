/* The NULs that the kernel needs between segments. Any more would stop other readers. */
#pragma once

#include "cpio/codec/codec.h"

/* Where a segment has ended. */
struct segment_end {
	const struct codec *codec; /* NULL if it is raw */
	uint64_t offset;           /* in the image, behind any NULs that it has of its own */
	uint64_t nuls;
	bool is_uneven; /* unpacked, its size is no multiple of 4 */
};

/* Before a segment in this codec or, given NULL, before anything raw. */
uint64_t framing_gap(const struct segment_end *end, const struct codec *next);
/* At the end of the image. */
uint64_t framing_tail(const struct segment_end *end);
