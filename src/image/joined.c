#include "image/joined.h"

/* The first that ends beyond `offset`. */
static const struct piece *piece_from(const struct joined_image *joined, uint64_t offset)
{
	size_t low = 0, high = joined->pieces.count - 1;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (joined->pieces.items[middle].at + joined->pieces.items[middle].size <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return &joined->pieces.items[low];
}

static int joined_image_walk(const struct image *image, struct slice_walk *walk)
{
	const struct piece *piece = piece_from((const struct joined_image *)image, walk->offset);
	int r = 0;

	for (; r == 0 && walk->offset < walk->end; piece++) {
		r = slice_walk_offer_zeros(walk, piece->at);
		if (r == 0)
			r = slice_walk_offer_range(walk, piece->at, piece->image, piece->offset,
						   piece->size);
	}
	return r;
}

int joined_image_add(struct joined_image *joined, struct piece piece)
{
	assert(piece.at >= joined->image.size);
	if (array_push(&joined->pieces, piece) < 0)
		return -ENOMEM;
	joined->image.size = piece.at + piece.size;
	joined->image.is_private |= piece.image->is_private;
	joined->image.walk = joined_image_walk;
	return 0;
}

void joined_image_cleanup(struct joined_image *joined)
{
	free(TAKE(joined->pieces.items));
}
