/*
 * The tree of a finished image. Its data is not kept, since compressed data would need a spool:
 * a file is known by a digest, and by what the kernel would make of it as a program.
 */
#pragma once

#include "deps/modinfo.h"
#include "tree/tree.h"
#include "tree/unpack.h"

/* Sees what goes by while an image is read. Each callback comes before the tree changes. */
struct read_observer {
	void (*member)(void *context, const struct cpio_member *member,
		       const struct unpack_step *step);
	void (*wrong_checksum)(void *context, const struct cpio_member *member);
	void (*segment)(void *context, const struct cpio_segment *segment);
	void *context;
};

/*
 * Fills an empty tree, which borrows what `input` does. Unless `takes_digests`, raw data is read
 * only where it has a checksum. If the image is damaged, the tree has what came before the damage.
 * `observer` may be NULL.
 */
int tree_read(struct tree *tree, const struct cpio_input *input, bool takes_digests,
	      const struct read_observer *observer, struct error *err);

/* In the tree_file functions, `file` is a regular file of a tree that tree_read() has filled. */

uint64_t tree_file_digest(const struct tree *tree, const struct inode *file);
/* Fills empty `bytes` with at most `size` from the file's start, and an uncounted NUL. */
int tree_file_read(struct tree *tree, const struct inode *file, size_t size, byte_array *bytes,
		   struct error *err);
/* Fills in zeroed `binary`, but its `dynamic` only if asked. Its strings belong to the tree. */
int tree_file_examine(struct tree *tree, const struct inode *file, bool with_dynamic,
		      struct binary *binary, struct error *err);
/* What the file says of itself if it is a module. Its strings belong to the tree. */
int tree_file_modinfo(struct tree *tree, const struct inode *file, struct modinfo *info,
		      struct error *err);

/* The file of this name that the early reader finds, or NULL. */
const struct loaded_file *tree_find_early(const struct tree *tree, const char *name);
/* Whether the early reader gets to see a member that comes next. It needs no folders. */
bool tree_loads_early(const struct tree *tree, const struct cpio_member *member);
