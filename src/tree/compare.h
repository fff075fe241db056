/* What differs between two trees. */
#pragma once

#include "tree/names.h"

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
	const struct view_name *name; /* NULL if this tree lacks it */
	uint64_t digest;              /* if the content differs */
};

struct difference {
	const char *path;
	struct diff_side old, new;
	unsigned aspects; /* a bit for each that differs, if both have the name */
};

struct differ {
	bool minds_times;
	void (*tell)(void *context, const struct difference *difference);
	void *context;
};

/* Tells them in the order of their names. Both views must have listed theirs. */
int diff_views(const struct view *old, const struct view *new, const struct differ *differ,
	       struct error *err);
