/* An existing initramfs as a source: the index of its members. */
#pragma once

#include <pthread.h>

#include "format/walk.h"
#include "source/container.h"

struct indexed_segment {
	struct cpio_segment segment;
	uint32_t first, count; /* of its members */
};

struct initramfs {
	struct container container;
	struct joined_image sections; /* of a UKI */
	const struct image *bytes;    /* `sections`, or the whole container */
	/*
	 * If it is flattened, no member is `packed`, their data is in the container's store, and
	 * the rules have been applied to them.
	 */
	bool is_flattened;
	ARRAY(struct cpio_member) members;
	ARRAY(struct indexed_segment) segments;
	uint64_t bootconfig; /* its offset, or the size of the whole */

	/* Its flattened form, once a whiteout has needed that. It borrows from this one. */
	pthread_mutex_t lock;
	struct container *flat;
	/* Its own tree, once a compressed program has had to be examined. Under `lock` too. */
	struct tree *tree;
	void (*free_tree)(struct tree *tree);
};

/* The image that the data of its members is in. */
static inline const struct image *initramfs_data(const struct initramfs *initramfs)
{
	return initramfs->is_flattened ? &initramfs->container.store.data.image : initramfs->bytes;
}
