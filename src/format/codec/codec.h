/* The compression formats of an initramfs. Each library is loaded when it is first needed. */
#pragma once

#include "base/error.h"

#define CODEC_MAGIC_MAX 8

/* What a decoder has noticed in a stream that it can read. */
struct codec_traits {
	const char *flaw;        /* why the kernel cannot, or NULL */
	unsigned branch_filters; /* of xz: a bit for each id */
};

/* Bytes on their way through a decoder, which advances both sides. */
struct flow {
	const char *in;
	size_t in_size;
	bool in_ends; /* nothing follows `in` */
	char *out;
	size_t out_size;
	bool finished; /* set at the end of the stream, with `in` just behind it */
	struct codec_traits *traits;
};

struct codec {
	const char *name;
	const char *magic;
	size_t magic_size;
	const char *refusal; /* why an initramfs cannot have it, though a tar can; or NULL */
	size_t state_size;
	int (*start)(void *state, struct error *err);
	/* Sees at least CODEC_MAGIC_MAX bytes unless `in_ends`. Returns NULL, or what is wrong. */
	const char *(*step)(void *state, struct flow *flow);
	void (*finish)(void *state); /* also after start() failed */
};

/* The format that begins with these bytes, or NULL. */
const struct codec *codec_detect(const char *bytes, size_t size);

/* For the codecs themselves. */
extern const struct codec codec_gzip, codec_zstd, codec_xz, codec_lzma, codec_lz4, codec_bzip2,
	codec_lzo, codec_lz4_frame, codec_zstd_skippable;

void flow_advance(struct flow *flow, size_t read, size_t written);
/* For formats of whole blocks: fills `buffer` up to `wanted` bytes, and tells whether it has those.
 */
bool flow_gather(struct flow *flow, char *buffer, size_t *gathered, size_t wanted);
/* Passes on more of the `size` bytes in `buffer`, and tells whether there were any. */
bool flow_deliver(struct flow *flow, const char *buffer, size_t *delivered, size_t size);

/* The NULs that the kernel needs between segments. Any more would stop other readers. */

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
