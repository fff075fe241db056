/* An existing initramfs as a source: the index of its members. Immutable and reference-counted. */
#pragma once

#include <stdatomic.h>

#include "cpio/walk.h"
#include "tree/node.h"

struct base_image {
	atomic_uint references;
	struct node file;
	ARRAY(struct cpio_member) members;
	ARRAY(struct cpio_segment) segments;
	uint64_t bootconfig; /* its offset, or the file's size */
	size_t entries;
	struct arena arena;
};

int base_image_load(const struct node *file, struct base_image **result, struct error *err);
struct base_image *base_image_hold(struct base_image *image);
void base_image_release(struct base_image *image);
DEFINE_AUTO(base_image, base_image_release)
