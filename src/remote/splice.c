#include "remote/splice.h"

struct splicer {
	const remote_array *remotes;
	struct slice_walk *outer;
};

static int offer_moved(void *outer, const struct slice *slice, struct error *err)
{
	struct slice moved = *slice;

	moved.offset = ((struct slice_walk *)outer)->offset;
	return slice_walk_offer(outer, moved);
}

static int splice_slice(void *context, const struct slice *slice, struct error *err)
{
	const struct splicer *splicer = context;

	if (slice->kind == SLICE_FILE && slice->source.is_mounted)
		array_each(remote, splicer->remotes)
			if ((*remote)->archive.fd == slice->source.fd)
				return image_walk(remote_image(*remote), slice->file_offset,
						  slice->size, offer_moved, splicer->outer, err);
	return slice_walk_offer(splicer->outer, *slice);
}

static int spliced_walk(const struct image *image, struct slice_walk *walk)
{
	const struct spliced_image *spliced = (const struct spliced_image *)image;

	return image_walk(spliced->inner, walk->offset, walk->end - walk->offset, splice_slice,
			  &(struct splicer){ .remotes = spliced->remotes, .outer = walk },
			  walk->err);
}

struct spliced_image spliced_image_of(const struct image *inner, const remote_array *remotes)
{
	struct spliced_image spliced = { .image = *inner, .inner = inner, .remotes = remotes };

	spliced.image.walk = spliced_walk;
	return spliced;
}
