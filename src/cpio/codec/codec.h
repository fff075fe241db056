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
	const char *refusal; /* why vcpio does not read it; then the rest is unset */
	size_t state_size;
	int (*start)(void *state, struct error *err);
	/* Sees at least CODEC_MAGIC_MAX bytes unless `in_ends`. Returns NULL, or what is wrong. */
	const char *(*step)(void *state, struct flow *flow);
	void (*finish)(void *state); /* also after start() failed */
};

/* The format that begins with these bytes, or NULL. */
const struct codec *codec_detect(const char *bytes, size_t size);

/* For the codecs themselves. */
extern const struct codec codec_gzip, codec_zstd, codec_xz, codec_lzma, codec_lz4;

struct symbol {
	const char *name;
	void *pointer; /* to a function pointer */
};
#define SYMBOL(state, function)                                                                    \
	((struct symbol){ .name = #function, .pointer = &(state)->function })
#define FUNCTION(name) __typeof__(name) *name

int codec_load(const char *library, const struct symbol *symbols, size_t count, struct error *err);
void flow_advance(struct flow *flow, size_t read, size_t written);
