/*
 * The one definition of an archive's bytes: any range of it is a sequence of slices. Reading,
 * copying and verifying all consume those. Images are immutable, and safe from any thread.
 */
#pragma once

#include "base/rights.h"
#include "format/sniff.h"
#include "image/source_file.h"

enum slice_kind {
	SLICE_MEMORY,
	SLICE_ZEROS,
	SLICE_FILE,
};

/* `bytes` and `source.path` last only until the callback returns. */
struct slice {
	enum slice_kind kind;
	uint64_t offset, size; /* in the image */
	const char *bytes;

	struct source_file source;
	uint64_t file_offset;
	const struct user *opener; /* whose rights to open it with, or NULL for our own */
	/* Where the same bytes are if `source` fails, or NULL. Lasts as long as the image. */
	const struct source_file *spare;
	uint64_t spare_offset;
};

/* The sizes that a filesystem's blocks may have, if it is to share them. */
#define BLOCK_LEAST 512
#define BLOCK_USUAL 4096
#define BLOCK_MOST 65536
#define BLOCK_SIZES (2 * BLOCK_MOST - BLOCK_LEAST) /* their sum */

#define SLICE_STOP 1
/* Returns 0 for the next slice, SLICE_STOP or a negative errno, which the walk then returns. */
typedef int (*slice_fn)(void *context, const struct slice *slice, struct error *err);

/* A range to walk, and whom to give its slices to. */
struct slice_walk {
	uint64_t offset, end;
	slice_fn visit;
	void *context;
	struct error *err;
};

struct image {
	uint64_t size;
	uint64_t entries;
	const char *private_file; /* a source of it that not everyone may read, or NULL */
	bool is_unaligned;        /* no copy of it is going to share anything */
	/* The sum of the block sizes at which another --align would let a copy share more. */
	uint32_t misfit_blocks;
	/* The range lies within the image. Advances walk->offset. */
	int (*walk)(const struct image *image, struct slice_walk *walk);
};

int image_walk(const struct image *image, uint64_t offset, uint64_t size, slice_fn visit,
	       void *context, struct error *err);
/* For walk(): visits the part of `slice` that is next in the range, if there is one. */
int slice_walk_offer(struct slice_walk *walk, struct slice slice);
/* For walk(): offers the slices of a range of another image, which stands at `at` in this one. */
int slice_walk_offer_range(struct slice_walk *walk, uint64_t at, const struct image *image,
			   uint64_t offset, uint64_t size);
/* For walk(): offers zeros, from where the walk stands up to `end`. */
int slice_walk_offer_zeros(struct slice_walk *walk, uint64_t end);
/* Drops the first `count` bytes. */
void slice_advance(struct slice *slice, uint64_t count);
/* A slice with the same bytes, which come from the spare of `slice`. */
struct slice slice_from_spare(const struct slice *slice);

/* All the bytes, each checked against its source, or an error. */
int image_read(const struct image *image, void *buffer, size_t size, uint64_t offset,
	       struct error *err);
/* Borrows the image. */
struct cpio_input image_as_input(const struct image *image);

/* An image that is simply a file. */
struct file_image {
	struct image image;
	struct source_file source;
};
struct file_image file_image_of(const struct source_file *source);

/* Bytes in memory, which are borrowed, as an image. */
struct memory_image {
	struct image image;
	const char *bytes;
};
struct memory_image memory_image_of(const char *bytes, size_t size);
/* The initialiser of a static memory_image, for a string without its final NUL. */
#define MEMORY_IMAGE_OF_LITERAL(literal)                                                           \
	{                                                                                          \
		.image = { .size = sizeof(literal) - 1, .walk = memory_image_walk },               \
		.bytes = (literal)                                                                 \
	}
int memory_image_walk(const struct image *image, struct slice_walk *walk);

/* An image whose files are also in `spare`, which has a whole copy of it. Borrows both. */
struct backed_image {
	struct image image;
	const struct image *inner;
	const struct source_file *spare;
	uint64_t spare_offset; /* of that copy */
};
struct backed_image backed_image_of(const struct image *inner, const struct source_file *spare);

struct piece {
	uint64_t at; /* in the joined image */
	const struct image *image;
	uint64_t offset, size;
};

/* Ranges of other images, which it borrows, with zeros between them. A zeroed one is empty. */
struct joined_image {
	struct image image;
	ARRAY(struct piece) pieces;
};

/* The piece must lie at or beyond the end of the image. Returns 0 or -ENOMEM. */
int joined_image_add(struct joined_image *joined, struct piece piece);
void joined_image_cleanup(struct joined_image *joined);

/* The format of a whole image; see sniff(). */
int image_sniff(const struct image *image, const char *label, enum format *format,
		struct error *err);
/* Fills an empty `joined` with the initramfs of a UKI, as the kernel is given it. Borrows `uki`. */
int joined_image_of_uki(const struct image *uki, struct joined_image *joined, struct error *err);
