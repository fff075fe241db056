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
};

void scan_free(struct scan *scan);
DEFINE_AUTO(scan, scan_free)

/* The folder's node at `index`. *below is what that node holds, or NULL if it was not entered. */
const struct node *folder_node(const struct folder *folder, size_t index,
			       const struct folder **below);

typedef int (*scan_contents_fn)(void *context, const struct contents *contents);
/* Visits the folder and all below it, until a visit fails. */
int folder_each_contents(const struct folder *folder, scan_contents_fn visit, void *context);
