/* From a recipe to a tree. */
#pragma once

#include "merge/layers.h"
#include "source/list/parse.h"

/* How often to start again when sources change under a scan or a copy. */
#define ATTEMPTS_MAX 5

/* `previous` and `watcher` may be NULL; with both, only what has changed is looked at. */
int plan_load(const struct recipe *recipe, const struct plan *previous, struct watcher *watcher,
	      struct plan **result, struct error *err);

/* Between the files of this module, and for the drop-ins. */

struct loader {
	const struct recipe *recipe;
	const struct plan *previous;
	struct watcher *watcher;
	struct plan *tree;
	struct layers layers;
	struct error *err;
};

/* Scans a directory into the tree's keeping. Its contents are named as being below `path`. */
int loader_scan(struct loader *loader, const char *location, const struct stat *st,
		const char *path, const struct owner *owner, const struct scan **result);
int loader_add_scan(struct loader *loader, const struct scan *scan);
int loader_add_list(struct loader *loader, const struct list_text *text);

/* The node for an item that is not a `tree`, but for its name. It belongs to `tree`. */
int list_item_node(const struct list_item *item, const struct recipe *recipe, struct plan *tree,
		   struct node **result, struct error *err);
