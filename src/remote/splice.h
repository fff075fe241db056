/* An image in which ranges of mounted archives are replaced by those archives' own slices. */
#pragma once

#include "remote/remote.h"

typedef ARRAY(struct remote *) remote_array;

struct spliced_image {
	struct image image;
	const struct image *inner;
	const remote_array *remotes;
};

/* Borrows both. */
struct spliced_image spliced_image_of(const struct image *inner, const remote_array *remotes);
