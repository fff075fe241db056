/* What differs between two trees. */
#pragma once

#include "tree/tree.h"

enum aspect {
	ASPECT_TYPE, /* then nothing else is compared */
	ASPECT_SIZE,
	ASPECT_CONTENT,
	ASPECT_TARGET,
	ASPECT_DEVICE,
	ASPECT_MODE,
	ASPECT_OWNER,
	ASPECT_LINKS,
	ASPECT_FIRST_NAME, /* it has as many names as before, but not the same */
	ASPECT_MTIME,
	ASPECT_COUNT,
};

struct diff_side {
	const struct tree_name *name; /* NULL if this tree lacks it */
	uint64_t digest;              /* if the content differs */
};

struct difference {
	const char *path;
	struct diff_side old, new;
	unsigned aspects; /* a bit for each that differs, if both have the name */
	bool is_early; /* the sides are what the kernel loads early; the unpacked files are equal */
};

struct differ {
	bool minds_times;
	void (*tell)(void *context, const struct difference *difference);
	/* For trees that were read: an early file that differs. One of the two may be NULL. */
	void (*tell_early)(void *context, const struct loaded_file *old,
			   const struct loaded_file *new);
	void *context;
};

/*
 * Lists the names of both trees, and tells the differences in their order. Both must have been
 * loaded from one source with --flatten, or both read with digests.
 */
int tree_compare(struct tree *old, struct tree *new, const struct differ *differ,
		 struct error *err);
