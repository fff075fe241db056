/*
 * Where a kernel goes. Other entries may boot the one that has its name, so a kernel never
 * replaces a different one: it is then installed as IMAGE.kernel-DIGEST.
 */
#pragma once

#include "base/arena.h"
#include "image/image.h"

struct kernel_place {
	char *path;
	bool is_there; /* already, and so is to be left as it is */
};

/* `name` is the kernel's own, and `image` the path of the image that it goes beside. */
int kernel_choose_place(const struct image *kernel, const char *name, const char *image,
			struct kernel_place *place, struct error *err);
/* Appends the paths of the kernels that are named after `image`, in its `folder`, but for `kept`.
 */
int kernel_find_others(int folder, const char *image, const char *kept, struct arena *arena,
		       string_array *paths);
