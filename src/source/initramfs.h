/* An existing initramfs as a source: the index of its members. Immutable and reference-counted. */
#pragma once

#include <stdatomic.h>

#include "cpio/walk.h"
#include "source/node.h"

struct initramfs {
	atomic_uint references;
	struct node file;
	ARRAY(struct cpio_member) members;
	ARRAY(struct cpio_segment) segments;
	uint64_t bootconfig; /* its offset, or the file's size */
	size_t entries;
	struct arena arena;
};

int initramfs_load(const struct node *file, struct initramfs **result, struct error *err);
struct initramfs *initramfs_hold(struct initramfs *image);
void initramfs_release(struct initramfs *image);
DEFINE_AUTO(initramfs, initramfs_release)
