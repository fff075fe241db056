/*
 * The folder into which a tar, or each layer of a container image in turn, would be unpacked. A
 * name leads through the symlinks as they are when its entry comes.
 */
#pragma once

#include "base/table.h"
#include "source/node.h"

struct tar_name {
	struct tar_name *parent, *first, *next;
	const char *leaf;
	const char
		*spelling; /* the name of its last entry; NULL for a folder that is only implied */
	struct node node;
	unsigned layer;     /* the last that has given it, or anything below it */
	unsigned pruned_in; /* the last layer that has removed what the lower ones have in it */
	bool is_gone;
	bool is_indirect; /* its spelling leads through a symlink */
	bool is_excluded; /* it is kept, since a hard link to it may not be */
	bool lacks_data;  /* it is of an excluded file whose data was not stored */
	bool has_items;   /* something in it is passed on */
};

/* Must not be moved. Zeroed, it lacks only the root's node. */
struct tar_names {
	struct tar_name root;
	ARRAY(struct tar_name *) all; /* that were ever made, parents first; not the root */
	struct table by_name;
	struct arena *arena; /* for those, and the leaves of implied folders */
	unsigned layer;
	uint64_t symlink_steps;
};

/* Leaves the arena alone. */
void tar_names_cleanup(struct tar_names *names);

/* `folder` may be NULL. */
struct tar_name *tar_names_child(const struct tar_names *names, const struct tar_name *folder,
				 const char *leaf);
/* A new name, as a folder that is only implied. Borrows the leaf. NULL without memory. */
struct tar_name *tar_names_add(struct tar_names *names, struct tar_name *folder, const char *leaf);

/*
 * Finds the folder that the last part of `path` is in. With `makes`, the missing folders are
 * implied. Returns how many symlinks it has passed, or fails as a lookup would, or with -E2BIG.
 */
int tar_names_folder(struct tar_names *names, const char *path, bool makes,
		     struct tar_name **result);
/* What `path` names, without following a symlink at its end; or NULL. */
struct tar_name *tar_names_find(struct tar_names *names, const char *path);
/* What `path` leads to through all symlinks, or NULL. */
struct tar_name *tar_names_follow(struct tar_names *names, const char *path);

/* Marks it, and the folders above it, as given by the present layer. */
void tar_names_touch(const struct tar_names *names, struct tar_name *name);
/* Removes it, and all that is in it. */
void tar_names_drop(struct tar_names *names, struct tar_name *name);
/* Removes what only the lower layers have given in it or, with `itself`, the name too. */
void tar_names_prune(struct tar_names *names, struct tar_name *name, bool itself);

/* Its name from the root, through no symlink, somewhere in `room`; NULL if that is too long. */
const char *tar_name_path(const struct tar_name *name, char room[PATH_MAX]);
