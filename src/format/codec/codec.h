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
	void (*finish)(void *state); /* optional; only after start() has succeeded */
};

/* The format that begins with these bytes, or NULL. */
const struct codec *codec_detect(const char *bytes, size_t size);

extern const struct codec codec_gzip, codec_zstd, codec_xz, codec_lzma, codec_lz4, codec_bzip2,
	codec_lzo, codec_lz4_frame, codec_zstd_skippable;

static inline void flow_advance(struct flow *flow, size_t read, size_t written)
{
	flow->in += read;
	flow->in_size -= read;
	flow->out += written;
	flow->out_size -= written;
}

/* Fills `buffer` up to `wanted` bytes, and tells whether it has those. */
static inline bool flow_gather(struct flow *flow, char *buffer, size_t *gathered, size_t wanted)
{
	size_t count = MIN(flow->in_size, wanted - MIN(wanted, *gathered));

	memcpy(buffer + *gathered, flow->in, count);
	flow_advance(flow, count, 0);
	*gathered += count;
	return *gathered >= wanted;
}

/* Passes on more of the `size` bytes in `buffer`, and tells whether there were any. */
static inline bool flow_deliver(struct flow *flow, const char *buffer, size_t *delivered,
				size_t size)
{
	size_t count = MIN(flow->out_size, size - *delivered);

	memcpy(flow->out, buffer + *delivered, count);
	flow_advance(flow, 0, count);
	*delivered += count;
	return count > 0;
}

/* Where a segment has ended. */
struct segment_end {
	const struct codec *codec; /* NULL if it is raw */
	uint64_t offset;           /* in the image, behind any NULs that it has of its own */
	uint64_t nuls;
	bool is_uneven; /* unpacked, its size is no multiple of 4 */
};

/*
 * The NULs that the kernel needs before a segment in the codec `next`, which is NULL for a raw one.
 * Any more would stop other readers.
 */
uint64_t framing_gap(const struct segment_end *end, const struct codec *next);
/* The NULs that the kernel needs behind the last segment of an image. */
uint64_t framing_tail(const struct segment_end *end);
