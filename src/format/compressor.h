/* Making the streams that the kernel reads. The bytes never depend on the number of threads. */
#pragma once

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

/* NAME or NAME:LEVEL. */
int compression_parse(const char *text, struct compression *compression, struct error *err);
/* How the generators of images write what `codec` reads. */
struct compression compression_of(const struct codec *codec);

static inline const struct codec *compression_codec(const struct compression *compression)
{
	return compression->compressor ? compression->compressor->codec : NULL;
}
