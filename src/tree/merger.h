/* The steps of a merge, which load.c takes in turn, and what they share. */
#pragma once

#include "tree/tree.h"

struct tree_system;

struct merger {
	struct tree *tree;
	struct rootfs *fs; /* the tree's; fs->from is the layer in hand */
	const struct recipe *recipe;
	struct diagnostics *diagnostics;
	const struct node *implied; /* a folder that no source describes */
	struct table early;         /* of early_file: what an initramfs last said of each dentry */
	/* For each layer that is forwarded, but has a name that is removed: why, or else NULL. */
	const char **struck;
	bool may_remove;       /* there is a whiteout or an --exclude */
	bool has_removed_need; /* by a whiteout */
	struct error *err;
};

/* Applies a layer's whiteouts, before its items. */
int merge_removals(struct merger *merger, const struct layer *layer);
/* After the layers, applies --exclude to the places that names have come to through symlinks. */
int merge_excludes(struct merger *merger);
/* Applies the whiteouts of layer number `layer` to what the lists below it have wanted. */
void merge_removals_of_needs(struct merger *merger, unsigned layer);
int merge_items(struct merger *merger, const struct layer *layer);
int merge_members(struct merger *merger, const struct initramfs *initramfs, struct route *route);
/*
 * Before the needs are placed, appends the programs of the sources that start. Returns 1 if those
 * are to be checked afterwards, and 0 if the needs do not meet them or `earlier` has passed that.
 */
int merge_find_working(struct merger *merger, struct tree_system *system,
		       const struct tree *earlier, string_array *working);
int merge_needs(struct merger *merger, const struct needs *needs);
/* Fails unless the wanted programs start, and those that were `working` still do. */
int merge_check_starts(struct merger *merger, struct tree_system *system,
		       const string_array *working);
/* Checks the layers' modules against the installed indexes, before those are placed. */
int merge_check_modules(struct merger *merger, const struct needs *needs);
/* Makes indexes of the modules that the tree has, once all needs are placed. */
int merge_new_indexes(struct merger *merger, const struct needs *needs);
/* The tree's folder of the kernel that modules are wanted for, and its name; or NULL. */
struct dentry *merger_find_modules(struct merger *merger, const struct needs *needs,
				   char path[NEWC_NAMESIZE_MAX]);
/* Fails if the sources have files where a guest mounts something. */
int merge_check_guest(struct merger *merger);
/* Makes a symlink, and borrows its target. NULL without memory. */
struct dentry *merger_add_symlink(struct merger *merger, struct dentry *folder, const char *name,
				  const char *target);

/* Warns if `existing` is a folder with something in it, and is about to lose its name. */
int merger_note_replacement(struct merger *merger, const struct dentry *existing);
/* Fails if the model has lacked memory, or has grown beyond any real image. */
int merger_check_limits(const struct merger *merger);

/* `file` is a regular member with an early name, just placed; `replaced` had the name before. */
int early_note_member(struct merger *merger, struct early_file file,
		      const struct binding *replaced);
/* Fills in the tree's early files, after the last layer. */
int early_gather(struct merger *merger);
