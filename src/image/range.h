/* Reading, comparing and seeking through a range of an image. */
#pragma once

#include "image/image.h"

struct range {
	const struct image *image;
	uint64_t offset, size;
};

/* Gives it to `visit` in pieces, in order, until that returns anything but 0. Returns that. */
int range_read(struct range range, int (*visit)(void *context, const char *bytes, size_t size),
	       void *context, struct error *err);
/* A digest for noticing accidental differences. */
int range_digest(struct range range, uint64_t *digest, struct error *err);
int range_compare(struct range a, struct range b, bool *is_equal, struct error *err);

/* The file in which it begins, without the path; zeroed if it begins in none. */
struct source_file range_first_file(struct range range);

/* Moves *offset as lseek() would, given the holes of the files; -ENXIO if no data is left. */
int image_seek(const struct image *image, uint64_t *offset, int whence, struct error *err);
