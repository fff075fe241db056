/*
 * What the kernel is left with: each name, with its node and the source that it is from. A tree is
 * loaded from a recipe or read from a finished image. Both follow the rules of unpack.h, and both
 * are listed, compared and checked in the same way.
 */
#pragma once

#include "deps/needs.h"
#include "tree/rootfs.h"

/* A name as it was at some point, which a later layer may have given to something else. */
struct binding {
	const struct dentry *dentry;
	const struct inode *inode;
	struct provenance from;
};

typedef ARRAY(struct binding) binding_array;

static inline struct binding binding_of(const struct dentry *dentry)
{
	return (struct binding){ .dentry = dentry, .inode = dentry->inode, .from = dentry->from };
}

enum fate {
	FATE_PLACED,
	FATE_DROPPED, /* as the kernel would drop it from that initramfs alone */
	FATE_THROUGH, /* a folder that only goes through an earlier layer's symlink */
	FATE_BEHIND,  /* a folder whose final slash makes it describe the one behind a symlink */
};

struct unplaced {
	const struct cpio_member *member;
	enum fate fate;
	struct binding symlink; /* for FATE_THROUGH */
};

/* How the members of an initramfs came to be where they are. */
struct route {
	binding_array passed;            /* folders and symlinks on their way, from other layers */
	ARRAY(struct unplaced) unplaced; /* in their order */
};

/* A folder that was not empty, and the layer that put something else in its place. */
struct replacement {
	struct binding folder;
	struct provenance by;
};

/* The version of an early file that the kernel is to load. */
struct early_file {
	const struct dentry *dentry;
	const struct node *node;
	struct provenance from;
	const struct cpio_member *member; /* NULL unless it is from an initramfs */
	bool lacked_folder;
	struct binding hidden; /* the loadable version that a compressed member overrides */
};

/* One name of a tree whose names have been listed. */
struct tree_name {
	const char *path; /* "" for the root */
	const struct inode *inode;
	const struct node *node;
	const struct tree_name *parent;
	const struct tree_name *first; /* of the names of the same file; may be this one */
	uint32_t links;                /* in the first name: how many names the file has */
	uint32_t index;
};

/* A file that the kernel's early reader finds in an image. */
struct loaded_file {
	const char *name;
	uint64_t size, digest;
};

/* What a tree that was read from an image has in place of sources. */
struct reading {
	struct cpio_input input;
	struct table contents; /* of each regular file, by the address of its inode */
	ARRAY(struct loaded_file *) early;
	struct table early_by_name;
	struct table early_folders; /* the set of the hashes of their names */
	bool is_past_early;         /* the early reader stops at the first compressed byte */
	bool has_bootconfig, lacks_libelf;
	bool examines_modules; /* set before the reading, if tree_file_modinfo() is to be called */
};

struct tree {
	struct stack *stack;      /* what the nodes point into; empty for a tree of an image */
	struct needs *needs;      /* held, or NULL if nothing installed is wanted */
	uint64_t starts_digest;   /* of the programs that were found to start, with those needs */
	const char *private_file; /* a source that not everyone may read, or NULL */
	/* Held, or NULL. Those of an earlier tree stay for as long as the modules are the same. */
	struct module_indexes *module_indexes;

	bool has_explicit_root; /* a source has an entry for the root */
	bool has_own_root;      /* explicit, or from a first image; otherwise it matches any root */

	/* All that follows is freed by tree_drop_names(). */
	struct rootfs fs;
	ARRAY(struct tree_name *) names; /* once listed: sorted bytewise, so the root is first */
	struct arena paths;
	struct reading reading;

	const struct node *implied; /* every folder that no source describes */

	/* Of a host's tree that lies over the common one, and has dentries only where they differ.
	 */
	const struct tree *common;
	unsigned common_layers;
	/* Of a common tree with needs: the same without those, and the names that they have made.
	 */
	struct tree *layers_alone;
	dentry_array placed;

	/* What the planner needs to know of the merge. */
	struct route *routes; /* one for each layer */
	ARRAY(struct replacement) replacements;
	struct table entered; /* the folder inodes in which a member was placed, or passed a name */
	ARRAY(struct early_file) early;
	bool has_outdated_early; /* some initramfs has an early file that is not in `early` */
};

/* How often to start again when sources change under a scan or a copy. */
#define ATTEMPTS_MAX 5

struct load_request {
	const struct recipe *recipe;
	/* Optional: with an earlier tree and its watcher, only what has changed is looked at. */
	const struct tree *previous;
	struct watcher *watcher;
	/* Optional: one more source, to go behind those of the recipe. */
	const struct source *last;
	/* Optional: a tree of the recipe alone, whose layers the result borrows. */
	const struct tree *common;
	bool is_common;        /* others are going to be loaded over it, while it keeps its names */
	bool stays_whole;      /* for a client that has the first of its two files */
	const char *why_whole; /* if set, the result is not to lie over `common`, for this reason */
};

/* Loads the sources, resolves what they want, and merges them. Warnings are kept in the stack. */
int tree_load(const struct load_request *request, struct tree **result, struct error *err);
/* An empty tree, or NULL without memory. */
struct tree *tree_new(void);
/* Frees all but the sources, once a plan has what it needs of the names. */
void tree_drop_names(struct tree *tree);
void tree_free(struct tree *tree);
DEFINE_AUTO(tree, tree_free)

/* Whether anything that it was loaded from has changed, other than inside a scanned folder. */
bool tree_tracked_changed(const struct tree *tree);

/* Fills in `names`. */
int tree_list_names(struct tree *tree, struct error *err);
/* The regular file that `name` leads to, through any symlinks, or an error that says why not. */
int tree_find_file(struct tree *tree, const char *name, const struct node **node,
		   struct error *err);

/* Fails with a message that names both sources: `name`, which is from `by`, `problem`. */
int tree_conflict(const struct provenance *by, const char *name, const char *problem,
		  const struct binding *other, struct error *err);
/* As tree_conflict(), and adds that --flatten avoids it: it comes of forwarding an initramfs. */
int tree_conflict_unless_flat(const struct provenance *by, const char *name, const char *problem,
			      const struct binding *other, struct error *err);
