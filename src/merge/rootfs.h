/* A model of the filesystem that the kernel builds as it unpacks. For one thread. */
#pragma once

#include "base/table.h"
#include "cpio/newc.h"
#include "source/node.h"

/* Which source made something, for messages and for telling layers apart. */
struct provenance {
	const char *label;
	unsigned layer; /* from 1 */
	unsigned line;  /* of a list, or 0 */
	bool through_symlink;
};

struct inode {
	const struct node *node;
	uint32_t links;
	uint32_t children;
	unsigned newest_layer; /* to add to this folder */
	bool is_sealed;        /* it comes from a segment that is complete */
	bool holds_sealed;
	bool was_linked; /* in those segments */
	bool is_packed;  /* its data is in a compressed segment */
	/* For verify. */
	uint64_t digest;
	const char *interpreter;
};

struct dentry {
	struct dentry *parent;
	struct inode *folder; /* the parent's inode when this was made */
	const char *name;
	struct inode *inode; /* NULL once unlinked */
	struct provenance from;
	/* For layers. */
	struct inode *beneath; /* what the complete segments left under this name */
	const char *path;
	unsigned chosen;
	bool is_early;
};

struct rootfs {
	struct dentry root;
	struct inode root_inode;
	ARRAY(struct dentry *) dentries; /* all that were ever made, parents first */
	struct table by_name;
	struct arena arena;
	struct provenance from; /* of what is made next */
	uint64_t symlink_steps;
};

void rootfs_init(struct rootfs *fs);
void rootfs_cleanup(struct rootfs *fs);

/* Whether it has taken more memory or time than any real image needs. */
bool rootfs_is_overwhelmed(const struct rootfs *fs);
#define ROOTFS_OVERWHELMED "has more than 4000000 entries, 1.5 GiB of them, or endless symlinks"

/* The existing child of that name, or NULL. */
struct dentry *rootfs_child(const struct rootfs *fs, const struct dentry *folder, const char *name);

/* The same for a path from the root, following no symlink. Unless `whole`, stops at a non-folder.
 */
const struct dentry *rootfs_descend(const struct rootfs *fs, const char *path, bool whole);

/* Gives `name` in `folder` to `inode`, in place of what had it. NULL without memory. */
struct dentry *rootfs_link(struct rootfs *fs, struct dentry *folder, const char *name,
			   struct inode *inode);
/* The same with a new inode for `node`, which is borrowed. */
struct dentry *rootfs_create(struct rootfs *fs, struct dentry *folder, const char *name,
			     const struct node *node);
void rootfs_unlink(struct dentry *dentry);

/*
 * Follows the first `length` bytes of `path` from `*at`, through every symlink. Missing folders
 * are made like `implied` if that is given. Fails as a lookup would, or with -ENOMEM; *at is then
 * the last dentry reached.
 */
int rootfs_follow(struct rootfs *fs, struct dentry **at, const char *path, size_t length,
		  const struct node *implied);

/* Whether it can still be reached from the root. */
bool dentry_is_alive(const struct dentry *dentry);
bool dentry_is(const struct dentry *dentry, mode_t type);
/* Its name from the root; false if that is too long for an archive. */
bool dentry_path(const struct dentry *dentry, char path[NEWC_NAMESIZE_MAX]);
