/* A layout as it is under --compress: chunks that are compressed each by itself, or kept as they
 * are. */
#pragma once

#include "format/compressor.h"
#include "plan/layout.h"

struct chunk {
	uint64_t offset, size; /* in the layout */
	/* The same for chunks with the same bytes from the same files, while both plans are held.
	 */
	uint64_t digest;
	bool is_to_pack;
	bool is_of_container;   /* so its digest changes with any part of that file */
	uint64_t source_offset; /* of one that is kept: where it is in the image that it is from */
	uint64_t unpadded_size; /* for xz, once it is packed */
	struct segment_end end; /* without the offset, which only packing tells */
};

typedef ARRAY(struct chunk) chunk_array;

/* Appends the chunks in their order. 0 or -ENOMEM. */
int chunks_cut(const struct layout *layout, const struct compression *compression,
	       chunk_array *chunks);

/*
 * Appends what goes before chunk `index`, or behind the last, when `size` bytes have been written:
 * the NULs that the kernel needs, and the ends of an xz stream.
 */
int chunks_put_between(const struct layout *layout, const chunk_array *chunks, size_t index,
		       uint64_t size, byte_array *bytes, struct error *err);
