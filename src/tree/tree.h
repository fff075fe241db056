/*
 * What the sources mean together: each name with its node and the source that it is from. Merging
 * reads no file, and knows nothing of how the tree is going to be written.
 */
#pragma once

#include "source/stack.h"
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
	FATE_THROUGH, /* a folder that goes through an earlier layer's symlink, and so is nothing
			 itself */
};

struct unplaced {
	const struct cpio_member *member;
	enum fate fate;
	struct binding symlink; /* for FATE_THROUGH */
};

/* How the members of an initramfs came to be where they are. */
struct route {
	binding_array passed;            /* the folders and symlinks on their way that it lacks */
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
	struct binding
		hidden; /* if the member is compressed: the loadable version that it overrides */
};

struct tree {
	const struct stack *stack; /* borrowed */
	struct rootfs fs;
	bool has_explicit_root;
	struct route *routes; /* one for each layer */
	ARRAY(struct replacement) replacements;
	struct table entered; /* the folder inodes in which a member was placed, or passed a name */
	ARRAY(struct early_file) early;
	bool has_outdated_early; /* some initramfs has an early file that is not among those */
};

/* Adds to the stack's remarks. */
int tree_merge(struct stack *stack, const struct rules *rules, struct tree **result,
	       struct error *err);
void tree_free(struct tree *tree);
DEFINE_AUTO(tree, tree_free)

/* Fails with a message that names both sources: `name`, which is from `by`, `problem`. */
int tree_conflict(const struct provenance *by, const char *name, const char *problem,
		  const struct binding *other, struct error *err);
/* The same for a conflict that comes only of forwarding an initramfs. */
int tree_conflict_unless_flat(const struct provenance *by, const char *name, const char *problem,
			      const struct binding *other, struct error *err);
