/* The interface of a kind of source. A new kind is a file that fills one in, and a row in load.c.
 */
#pragma once

#include "remote/remote.h"
#include "source/load.h"

struct loader {
	const struct recipe *recipe;
	const struct stack *previous; /* may be NULL */
	struct watcher *watcher;      /* may be NULL */
	struct stack *stack;
	struct error *err;
};

/* What a source has turned out to be. */
struct found {
	const char *location; /* canonical; set for a folder */
	struct stat st;
	/* For anything else: its bytes, and the first of them. */
	const struct image *bytes;
	char magic[CODEC_MAGIC_MAX];
	size_t magic_size;
	struct file_image file;
	struct memory_image text; /* what could be read only once */
	struct remote *remote;    /* a mounted archive, which a kind may take */
};

struct source_kind {
	bool (*claims)(const struct found *found);
	int (*load)(struct loader *loader, struct found *found, struct layer *layer);
};

extern const struct source_kind folder_kind, initramfs_kind, list_kind;

/* Scans a folder into the stack's keeping. What it holds is named as being below `path`. */
int loader_scan(struct loader *loader, const char *location, const struct stat *st,
		const char *path, const struct owner *owner, const struct folder **result);
