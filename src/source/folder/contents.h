/* What one source folder holds. Immutable and reference-counted, so that scans can share it. */
#pragma once

#include <stdatomic.h>

#include "source/node.h"
#include "source/recipe.h"

/*
 * What a vcpio mount answers when its own process looks inside it. A scan that meets this has
 * found its own mount point, and leaves it out.
 */
#define EOWNMOUNT EDEADLK

/* How a scan learns what has changed since the one before. Called from several threads. */
struct watcher {
	/* Nothing from an earlier scan may be reused. */
	bool distrusts_all;
	bool watches_files;

	/* Starts to watch an open folder or, given `name`, a file in it. Returns a number, or 0. */
	int (*watch)(struct watcher *watcher, int folder, const char *name);
	/* Whether anything happened to that inode or, given `name`, to that name in it. */
	bool (*saw_change)(const struct watcher *watcher, int watch, const char *name);
};

struct contents {
	atomic_uint references;
	struct node self;   /* its `location` is this folder's */
	const char *path;   /* its name in the archive; "" for the root */
	struct node *nodes; /* sorted bytewise by name */
	size_t count;
	ARRAY(uint32_t) folders;         /* the indexes of the nodes that a scan enters */
	const struct node *private_node; /* the first that someone may not read, or NULL */
	bool watches_files;

	byte_array names;
	struct arena arena;
};

struct contents_request {
	const struct recipe *recipe;
	const struct owner *owner;
	struct watcher *watcher; /* may be NULL */
	const char *location, *path;
	const struct stamp *identity;    /* what the folder must still be */
	const struct contents *previous; /* of the same folder, or NULL */
};

/* Takes from `previous` whatever the watcher vouches for, which may be the whole of it. */
int contents_load(const struct contents_request *request, struct contents **result,
		  struct error *err);
void contents_release(struct contents *contents);
DEFINE_AUTO(contents, contents_release)

/* NULL if it has no such name. `contents` may be NULL. */
const struct node *contents_find(const struct contents *contents, const char *name);
