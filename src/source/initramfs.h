/* An existing initramfs as a source: the index of its members. Immutable and reference-counted. */
#pragma once

#include <stdatomic.h>

#include "cpio/walk.h"
#include "source/node.h"

struct indexed_segment {
	struct cpio_segment segment;
	uint32_t first, count; /* of its members */
};

struct initramfs {
	atomic_uint references;
	const struct image *bytes; /* that of `remote`, or else of `file` */
	struct file_image file;
	struct remote *remote;
	ARRAY(struct cpio_member) members;
	ARRAY(struct indexed_segment) segments;
	uint64_t bootconfig; /* its offset, or the size of the whole */
	struct arena arena;
};

void initramfs_release(struct initramfs *initramfs);
DEFINE_AUTO(initramfs, initramfs_release)
