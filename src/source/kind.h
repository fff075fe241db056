/* What a kind of source implements. A new kind needs a format in sniff.h and a row in load.c. */
#pragma once

#include "source/stack.h"

/* A list, and the lists that have led to it. */
struct includer {
	const struct layer *layer;
	const struct includer *outer;
};

struct loader {
	const struct recipe *recipe;
	const struct stack *previous; /* may be NULL */
	struct watcher *watcher;      /* may be NULL */
	struct stack *stack;
	const struct includer *includer; /* the list whose `layer` line is being loaded, or NULL */
	struct error *err;
	/* Adds the layers of a source, which must outlast the stack. stack_load() sets it. */
	int (*add)(struct loader *loader, const struct source *source);
};

/* What a source has turned out to be. */
struct found {
	enum format format;
	const char *location; /* canonical; set for a folder */
	struct stat st;
	struct container_key key;
	const struct image *bytes; /* of anything but a folder */
	struct file_image file;
	struct memory_image text; /* a list that could be read only once */
	struct remote *remote;    /* a mounted archive */
};

/* Fills in a layer, which may have a container already, from an earlier load of the same file. */
typedef int load_fn(struct loader *loader, struct found *found, struct layer *layer);
load_fn folder_load, list_load, initramfs_load, tar_load;

struct container_kind {
	size_t size; /* of its structure, which starts zeroed */
	/* `open` is the file, open until this returns. A failure need not name the file. */
	int (*read)(struct container *container, const struct file_image *open,
		    const struct recipe *recipe, struct error *err);
	void (*cleanup)(struct container *container);
};

/* Reads `found` into a new container. *result is the caller's to release, even after a failure. */
int container_read(struct found *found, const struct container_kind *kind,
		   const struct recipe *recipe, struct container **result, struct error *err);
/* Reads the source into a new container, unless the layer has one. */
int loader_need_container(struct loader *loader, struct found *found, struct layer *layer,
			  const struct container_kind *kind);

/* Makes a forwarded layer's members into entries like any other. `reason` is for the note. */
int layer_flatten(struct layer *layer, const struct recipe *recipe, const char *reason,
		  struct diagnostics *diagnostics, struct error *err);

/* Scans a folder into the stack's keeping. What it holds is named as being below `path`. */
int loader_scan(struct loader *loader, const char *location, const struct stat *st,
		const char *path, const struct owner *owner, const struct folder **result);

/*
 * Fills the loader's empty stack with the recipe's sources. `common` may have those loaded already,
 * and must then outlast the stack. `last` may be a child of --each, to go behind them.
 */
int stack_load(struct loader *loader, const struct stack *common, const struct source *last);
