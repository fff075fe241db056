/* What one source folder holds. Immutable and reference-counted, so that scans can share it. */
#pragma once

#include <stdatomic.h>

#include "tree/node.h"
#include "tree/watcher.h"

/*
 * What a vcpio mount answers when its own process looks inside it. A scan that meets this has
 * found its own mount point, and leaves it out.
 */
#define EOWNMOUNT EDEADLK

struct listing {
	atomic_uint references;
	struct node self;   /* its `location` is this folder's */
	const char *path;   /* its name in the archive; "" for the root */
	struct node *nodes; /* sorted bytewise by name */
	size_t count;
	ARRAY(uint32_t) folders; /* the indexes of the nodes that a scan enters */
	bool is_private;
	bool watches_files;

	byte_array names;
	struct arena arena;
};

struct listing_request {
	const struct rules *rules;
	const struct owner *owner;
	struct watcher *watcher; /* may be NULL */
	const char *location, *path;
	const struct stamp *identity;   /* what the folder must still be */
	const struct listing *previous; /* of the same folder, or NULL */
};

/* Takes from `previous` whatever the watcher vouches for, which may be the whole of it. */
int listing_load(const struct listing_request *request, struct listing **result, struct error *err);
void listing_release(struct listing *listing);
DEFINE_AUTO(listing, listing_release)

const struct node *listing_find(const struct listing *listing, const char *name);
