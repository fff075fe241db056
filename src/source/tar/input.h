/*
 * The bytes of a tar, unpacked if need be. libarchive could do that too, but it checks no gzip
 * checksum, and runs other programs for some formats.
 */
#pragma once

#include "cpio/stream.h"

/* Must not be moved. */
struct tar_input {
	struct cpio_input file;
	struct stream packed, unpacked;
	struct stream *plain; /* one of those */
	uint64_t before;      /* what the earlier streams have unpacked to */
	uint64_t content_end; /* behind the last byte so far that is not NUL */
};

int tar_input_open(struct tar_input *input, const struct cpio_input *file, bool is_compressed,
		   struct error *err);
void tar_input_cleanup(struct tar_input *input);

/* Consumes the next bytes, which last until the next call. *size is 0 at the end. */
int tar_input_next(struct tar_input *input, const void **bytes, size_t *size, struct error *err);
/* Skips what it can without reading, and returns how much that was. */
uint64_t tar_input_skip(struct tar_input *input, uint64_t count);
/* Goes through what is left, which also checks the checksum of a compressed stream. */
int tar_input_finish(struct tar_input *input, struct error *err);
