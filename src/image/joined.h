/* An image made of ranges of others, which it borrows, with zeros between them. */
#pragma once

#include "base/array.h"
#include "image/image.h"

struct piece {
	uint64_t at; /* in the joined image */
	const struct image *image;
	uint64_t offset, size;
};

/* Zeroed to begin with. */
struct joined_image {
	struct image image;
	ARRAY(struct piece) pieces;
};

/* At or beyond its end. Returns 0 or -ENOMEM. */
int joined_image_add(struct joined_image *joined, struct piece piece);
void joined_image_cleanup(struct joined_image *joined);
