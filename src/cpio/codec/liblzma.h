/* What xz and its forerunner, lzma, share: the library that decodes both. */
#pragma once

#include <lzma.h>

#include "cpio/codec/codec.h"

#define LIBLZMA_MEMORY_MAX (256 * MIB)

struct liblzma {
	lzma_stream stream;
	FUNCTION(lzma_stream_decoder);
	FUNCTION(lzma_alone_decoder);
	FUNCTION(lzma_code);
	FUNCTION(lzma_end);
};

int liblzma_load(struct liblzma *library, struct error *err);
/* A codec's step, over no more than the first `in_size` and `out_size` bytes of the flow. */
const char *liblzma_step(struct liblzma *library, struct flow *flow, size_t in_size,
			 size_t out_size);
void liblzma_finish(struct liblzma *library);
