/* Making the streams that the kernel reads. The bytes never depend on the number of threads. */
#pragma once

#include "base/array.h"
#include "format/codec/codec.h"

/* A stream is given to its compressor in steps of this size, of which the last may be shorter. */
#define PACK_STEP (8 * MIB)
#define PACK_ROOM (PACK_STEP + PACK_STEP / 8)

/* One step of a stream. */
struct packing {
	unsigned level, threads;
	uint64_t size, offset; /* of the whole stream, and of `in` within that */
	const char *in;
	size_t in_size;
	char *room; /* PACK_ROOM bytes, for the compressor's own use */
	int (*emit)(struct packing *packing, const void *bytes, size_t size);
	struct error *err;
	uint64_t unpadded_size; /* of a block of xz, which its last step sets */
};

struct compressor {
	const char *name;
	const struct codec *codec;
	unsigned least, usual, most; /* levels */
	/* From this level on, matches reach so far back that small streams would cost too much. */
	unsigned far_level;
	bool is_inherited; /* --compress does not offer it, but an image may have it */

	/* The state starts zeroed, and serves one stream after another until a step fails. */
	size_t state_size;
	int (*start)(void *state, struct error *err);
	int (*step)(void *state, struct packing *packing);
	void (*finish)(void *state); /* optional; only after start() has succeeded */
};

struct compression {
	const struct compressor *compressor; /* NULL for none */
	unsigned level;
};

/*
 * dracut's lsinitrd reads only one stream of xz. So that compressor makes blocks, which may end
 * anywhere, and which these put a header before and an index behind.
 */
#define XZ_BLOCK_MAX (3 * PACK_STEP)
struct xz_block {
	uint64_t size, unpadded_size;
};
int xz_put_header(byte_array *bytes, struct error *err);
int xz_put_index(const struct xz_block *blocks, size_t count, byte_array *bytes, struct error *err);

/* NAME or NAME:LEVEL. */
int compression_parse(const char *text, struct compression *compression, struct error *err);
/* How the generators of images write what `codec` reads. */
struct compression compression_of(const struct codec *codec);

static inline const struct codec *compression_codec(const struct compression *compression)
{
	return compression->compressor ? compression->compressor->codec : NULL;
}
