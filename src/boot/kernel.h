/*
 * Where a kernel goes. Other entries may boot the one that has its name, so a kernel never
 * replaces a different one: it is then installed as IMAGE.kernel-DIGEST.
 */
#pragma once

#include "image/image.h"

/* `name` is the kernel's own, and `image` the path of the image that it goes beside. */
int kernel_choose_path(const struct image *kernel, const char *name, const char *image, char **path,
		       struct error *err);
/* Removes the kernels that are named after `image`, but for `kept`. */
void kernel_remove_others(const char *image, const char *kept);
