/*
 * The inodes of out/ that the kernel knows. Each is remembered by its parent and its name, so a
 * rename changes one of them. Each is reached from the top through no symlink, so none leads
 * outside, and only open ones hold a descriptor. Safe from any thread.
 */
#pragma once

#include "mount/server.h"

int out_tree_new(const char *folder, const char *mountpoint, struct out_tree **result,
		 struct error *err);
void out_tree_free(struct out_tree *tree);

/* Returns an O_PATH descriptor; -ESTALE if the inode has gone from its place. */
int out_tree_reach(struct out_tree *tree, fuse_ino_t id);
/* Counts one lookup of the inode that `st` describes, which is `name` in `parent`. */
int out_tree_remember(struct out_tree *tree, fuse_ino_t parent, const char *name,
		      const struct stat *st, fuse_ino_t *id);
void out_tree_forget(struct server *server, fuse_ino_t id, uint64_t count);

/* While it is open an inode can be reached even without a name. */
int out_tree_opened(struct out_tree *tree, fuse_ino_t id, int fd);
void out_tree_closed(struct out_tree *tree, fuse_ino_t id);

/* The inode that `st` describes is now `name` in `parent`, with all that is below it. */
void out_tree_moved(struct out_tree *tree, const struct stat *st, fuse_ino_t parent,
		    const char *name);
/* A removed folder's inode number may come back while the kernel still knows the old node. */
void out_tree_removed(struct out_tree *tree, const struct stat *folder);

/* Whether this is where the mount itself is, which out/ does not show. */
bool out_tree_hides(const struct out_tree *tree, int folder, const char *name);
/* The inode number to show, which differs from the archive's and from other filesystems'. */
ino_t out_tree_ino(const struct out_tree *tree, dev_t dev, ino_t ino);
