/* A window that slides over an image, or over the unpacked bytes of one compressed segment. */
#pragma once

#include "format/codec/codec.h"

#define STREAM_WINDOW (128 * KIB)
/* What one image may unpack to. Bounds the time that a hugely expanding one can take. */
#define STREAM_UNPACKED_MAX (16 * GIB)

/* An image that can be read at any offset. */
struct cpio_input {
	uint64_t size;
	/* The least to read at a time: 0 where reading beyond a header costs more than a call. */
	size_t read_ahead;
	int (*read)(const void *context, void *buffer, size_t size, uint64_t offset,
		    struct error *err);
	const void *context;
};

struct stream {
	const char *bytes; /* the window */
	size_t available;
	uint64_t position;          /* of bytes[0] */
	bool ends;                  /* nothing follows the window */
	struct codec_traits traits; /* to be read only once it ends, as is `packed` */

	char *buffer;
	const struct cpio_input *input;
	uint64_t limit;
	struct stream *packed;
	const struct codec *codec;
	void *state;
	bool is_decoded;     /* to its end */
	struct ahead *ahead; /* the thread that decodes a long stream, or NULL */
};

/* Streams the first `limit` bytes of `input`. */
int stream_open(struct stream *stream, const struct cpio_input *input, uint64_t limit,
		struct error *err);
/* Streams at most `limit` bytes out of the segment at which `packed` stands, and consumes it. */
int stream_open_unpacked(struct stream *stream, struct stream *packed, const struct codec *codec,
			 uint64_t limit, struct error *err);
void stream_cleanup(struct stream *stream);

/* Makes `wanted` bytes available, up to STREAM_WINDOW, or as many as remain. */
int stream_fill(struct stream *stream, size_t wanted, struct error *err);
void stream_consume(struct stream *stream, size_t count);
/* Returns 1 if it skipped them all, or 0 if the stream ended first. */
int stream_skip(struct stream *stream, uint64_t count, struct error *err);
/* Stops with a byte available that is not NUL, or with none at the end. */
int stream_skip_nuls(struct stream *stream, struct error *err);
