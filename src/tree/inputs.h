/* What a tree was made of: the paths that a build rule depends on, and the files that were read. */
#pragma once

#include "tree/tree.h"

/* Whether a lookup's negative errno is due to what is on the path, and not to a system fault. */
bool is_out_of_reach(int code);

enum input_kind {
	INPUT_READ,   /* a file, or a folder whose names matter */
	INPUT_PARENT, /* it matters only in that an older file may be moved onto a name in it */
};

/* `path` is absolute. `stamp` is what it had when it was read, or NULL if that is not known. */
typedef int (*input_fn)(void *context, const char *path, enum input_kind kind,
			const struct stamp *stamp);

/*
 * Visits each path whose mtime moves on when the archive would change. Some come more than once.
 * Stops with a negative errno at a visit that fails, or at a path that cannot be looked at.
 */
int tree_each_input(const struct tree *tree, input_fn visit, void *context);

/* Adds the roles that these files have in the tree, also as sources of a mounted source. */
int tree_find_roles(const struct tree *tree, struct file_roles *files, size_t count,
		    struct error *err);
