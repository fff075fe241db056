/* Scans a directory, on several threads, holding one descriptor for each. */
#pragma once

#include "source/folder/contents.h"

struct folder {
	struct contents *contents;
	struct folder *children; /* one for each of contents->folders */
};

struct scan {
	struct folder root;
	struct owner owner;
	size_t count; /* of nodes */
	bool is_private;
};

/* Scans request->location, ignoring request->previous. `previous` may be NULL. */
int scan_directory(const struct contents_request *request, const struct scan *previous,
		   struct scan **result, struct error *err);
void scan_free(struct scan *scan);
DEFINE_AUTO(scan, scan_free)

/* `parent` is the name in the archive of the node's folder, and lasts as long as the scan. */
typedef int (*scan_node_fn)(void *context, const char *parent, const struct node *node);
/* Visits all below the root, in the bytewise order of their whole names. */
int scan_each_node(const struct scan *scan, scan_node_fn visit, void *context);

typedef int (*scan_contents_fn)(void *context, const struct contents *contents);
int scan_each_contents(const struct scan *scan, scan_contents_fn visit, void *context);
