/* Compressing the chunks of a layout, on all cores. */
#pragma once

#include "copy/copy.h"
#include "plan/chunks.h"

/* Takes chunks in their order, from one thread at a time. */
struct chunk_sink {
	/* For every chunk. One that is not to be packed is the sink's own to copy. */
	int (*begin)(struct chunk_sink *sink, size_t index, struct error *err);
	int (*put)(struct chunk_sink *sink, const char *bytes, size_t size, struct error *err);
};

/* Sets a chunk's `unpadded_size` before the next begins. */
int compress_chunks(const struct compression *compression, const struct image *image,
		    chunk_array *chunks, struct chunk_sink *sink, struct error *err);

/*
 * Writes into `fd`, in order. Early files, base images that are compressed already and a bootconfig
 * stay as they are.
 */
int compress_write(const struct compression *compression, const struct layout *layout,
		   const struct copy_options *options, const char *label, int fd,
		   struct report *report, struct error *err);
