/* Building a tree, part by part. These return 0 or -ENOMEM. */
#pragma once

#include "tree/tree.h"

/* `parent` and `node` must last as long as the tree, and make a name that the kernel accepts. */
struct entry entry_of(const char *parent, const struct node *node);

/*
 * Makes a part of the entries from `first` on: moves early names to the front, groups hard
 * links, numbers the inodes and chooses the filler.
 */
int tree_close_part(struct tree *tree, enum part_kind kind, size_t first,
		    const struct rules *rules);

/* Adds a range of `file` as a part. */
int tree_add_range(struct tree *tree, enum part_kind kind, const struct node *file, uint64_t offset,
		   uint64_t size);

/* Adds `tail`, if that is given and nothing in the tree is compressed. */
int tree_add_tail(struct tree *tree, const struct node *tail);

/* Keeps the tree's newest_ctime and has_remarks up to date. */
void tree_note_node(struct tree *tree, const struct node *node);
/* A copy of `node` that belongs to the tree, or NULL. */
struct node *tree_keep_node(struct tree *tree, const struct node *node);
