/* A unified kernel image: a PE file that has an initramfs in its sections. */
#pragma once

#include "image/image.h"

/*
 * Fills an empty `joined` with what the kernel is given: .ucode, and then .initrd. It borrows
 * `file`. Messages do not name that.
 */
int uki_find_initramfs(const struct image *file, struct joined_image *joined, struct error *err);
