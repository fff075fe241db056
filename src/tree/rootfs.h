/* A model of the filesystem that the kernel builds as it unpacks. For one thread. */
#pragma once

#include "base/table.h"
#include "format/newc.h"
#include "source/folder/scan.h"

/* Which source something is from, for messages and for telling layers apart. */
struct provenance {
	const char *label;
	unsigned layer;      /* from 1; 0 for what the kernel has before any of them */
	unsigned line;       /* of a list, or 0 */
	unsigned want_layer; /* for a need: that of the list that wants it */
	bool through_symlink;
	bool is_graft; /* that line is a `tree` */
};

struct inode {
	const struct node *node;
	const char *member_name; /* by which a forwarded image gave it its data, or NULL */
	uint32_t links;
	bool is_packed; /* its data is in a compressed segment */

	/* Only for a folder. */
	uint32_t children;
	unsigned newest_layer; /* the last that has added a name to it */
	unsigned restated_in;  /* the last flattened image that has described it, or 0 */
	struct dentry *first;  /* of all the dentries that were ever made in it */
	/*
	 * A scanned folder whose names it has too, unless a dentry says otherwise. Such a name gets
	 * its dentry when it is first looked up, so a large folder costs nothing until then.
	 */
	const struct folder *graft;
	struct provenance graft_from;
	/* The same folder in the model below, whose dentries are copied when they are looked up. */
	const struct inode *lower;
};

/* A forwarded layer with a member that has had some name, or has passed it. */
struct image_mark {
	unsigned layer;
	const struct image_mark *next;
};

struct dentry {
	struct dentry *parent;
	struct inode *folder; /* the parent's inode when this was made */
	struct dentry *next;  /* in that folder */
	const char *name;
	struct inode *inode; /* NULL once unlinked */
	struct provenance from;
	const struct image_mark
		*images;      /* the latest first; kept only if anything may be removed */
	uint64_t followed_in; /* for a symlink: the last lookup that went through it */
};

typedef ARRAY(struct dentry *) dentry_array;

/* Must not be moved. */
struct rootfs {
	struct dentry root;
	struct inode root_inode;
	dentry_array dentries; /* all that were ever made, parents first */
	struct table by_name;
	struct arena arena;
	struct provenance from; /* of what is made next */
	dentry_array *trail;    /* if set, gathers each name that a lookup passes */
	uint64_t lookups, symlink_steps;
	bool lacks_memory;          /* and so lacks a name */
	const struct rootfs *lower; /* or NULL */
	bool is_lower_unpacked;
	bool has_met_unlinked; /* a lookup has come to a name that is unlinked below */
};

/* Makes an empty model, whose root is the kernel's: world-writable. */
void rootfs_init(struct rootfs *fs);
/*
 * Makes an empty model begin with the names of `lower`, which is only read, and must not change.
 * With `is_unpacked`, they are as the kernel has them from an earlier archive: they are of no
 * layer, and a file that may have several names counts as having those.
 */
void rootfs_lay_over(struct rootfs *fs, const struct rootfs *lower, bool is_unpacked);
void rootfs_cleanup(struct rootfs *fs);
/* Whether it has taken more memory or time than any real image needs, or than there was. */
bool rootfs_is_overwhelmed(const struct rootfs *fs);
#define ROOTFS_OVERWHELMED "has more than 4000000 entries, 1.5 GiB of them, or endless symlinks"

/* The existing child of that name, or NULL. */
struct dentry *rootfs_child(struct rootfs *fs, struct dentry *folder, const char *name);
/* Goes down `length` bytes of a normal path, and stops at what is missing or is no folder. */
struct dentry *rootfs_reach(struct rootfs *fs, const char *path, size_t length);
/* The dentry that was made for that name, even if it is unlinked, or NULL. */
struct dentry *rootfs_find(const struct rootfs *fs, const struct inode *folder, const char *name);
/* These find an existing dentry, by its path or by another model's, and follow no symlink. */
const struct dentry *rootfs_descend(const struct rootfs *fs, const char *path);
const struct dentry *rootfs_counterpart(const struct rootfs *fs, const struct dentry *other);

/* Gives `name` in `folder` to `inode`, in place of what had it. NULL without memory. */
struct dentry *rootfs_link(struct rootfs *fs, struct dentry *folder, const char *name,
			   struct inode *inode);
/* As rootfs_link(), with a new inode for `node`, which is borrowed. */
struct dentry *rootfs_create(struct rootfs *fs, struct dentry *folder, const char *name,
			     const struct node *node);
void rootfs_unlink(struct dentry *dentry);

/* How many of the folder's names are in its graft alone. It must have no lower folder. */
size_t inode_count_grafted(const struct inode *folder);
/* Makes a dentry for each name of the folder's graft and lower folder, and so drops those. */
void rootfs_expand(struct rootfs *fs, struct dentry *folder);
/* Adds the names of `graft` to a folder that has none, but for those that have a dentry. */
void rootfs_graft(struct rootfs *fs, struct dentry *folder, const struct folder *graft);

/*
 * Follows the first `length` bytes of `path` from `*at`, through every symlink. Missing folders
 * are made like `implied` if that is given. Fails as a lookup would, or with -ENOMEM; *at is then
 * the last dentry reached.
 */
int rootfs_follow(struct rootfs *fs, struct dentry **at, const char *path, size_t length,
		  const struct node *implied);

/* The regular file that a path leads to from the root, through any symlinks, or NULL. */
const struct dentry *rootfs_find_file(struct rootfs *fs, const char *path);

/* Whether it can still be reached from the root. */
bool dentry_is_alive(const struct dentry *dentry);
bool dentry_is(const struct dentry *dentry, mode_t type);
/* Its name from the root; false if that is too long for an archive. */
bool dentry_path(const struct dentry *dentry, char path[NEWC_NAMESIZE_MAX]);
