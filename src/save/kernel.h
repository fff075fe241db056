/*
 * Where a kernel goes. Other entries may boot the one that has its name, so a kernel never
 * replaces a different one: it is then installed as IMAGE.kernel-DIGEST.
 */
#pragma once

#include "image/image.h"

struct kernel_place {
	char *path;
	bool is_there; /* already, and so is to be left as it is */
};

/* `name` is the kernel's own, and `image` the path of the image that it goes beside. */
int kernel_choose_place(const struct image *kernel, const char *name, const char *image,
			struct kernel_place *place, struct error *err);
/* Removes the kernels in `folder` that are named after the image, but for `kept`. */
void kernel_remove_others(int folder, const char *image_name, const char *kept, bool syncs);
