/*
 * Removing names from the tree. No entry of an archive does that, and a forwarded image would still
 * carry the data. So each image that loses a name is struck, and load.c flattens it and merges
 * again.
 */
#include <stdio.h>

#include "tree/merger.h"

/* The dentry, even if it is unlinked: an image may have had the name before something else did. */
static struct dentry *find_victim(struct rootfs *fs, const struct removal *removal)
{
	const char *leaf =
		removal->follows ? strchr(removal->name, '\0') : path_name(removal->name);
	struct dentry *at = &fs->root;

	if (rootfs_follow(fs, &at, removal->name, leaf - removal->name, NULL) < 0 ||
	    !dentry_is(at, S_IFDIR))
		return NULL;
	return *leaf ? rootfs_child(fs, at, leaf) ?: rootfs_find(fs, at->inode, leaf) : at;
}

static int strike(struct merger *merger, unsigned layer, const char *remover, const char *path)
{
	char *reason;

	if (merger->struck[layer - 1])
		return 0;
	if (asprintf(&reason, "%s removes %s", remover, path) < 0)
		return error_memory(merger->err);
	merger->struck[layer - 1] = arena_string(&merger->tree->stack->arena, reason);
	free(reason);
	return merger->struck[layer - 1] ? 0 : error_memory(merger->err);
}

static int remove_name(struct merger *merger, struct dentry *dentry, const char *remover)
{
	char path[NEWC_NAMESIZE_MAX];
	int r = 0;

	if (dentry->images)
		dentry_path(dentry, path);
	for (; r == 0 && dentry->images; dentry->images = dentry->images->next)
		r = strike(merger, dentry->images->layer, remover, path);
	rootfs_unlink(dentry);
	return r;
}

static int compare_with_removal(const void *name, const void *removal)
{
	return strcmp(name, ((const struct removal *)removal)->name);
}

/* Whether a whiteout is for this name, or for a folder above it. */
static bool is_covered(const char *name, const removal_array *removals)
{
	char path[NEWC_NAMESIZE_MAX];

	path_tidy(name, path);
	while (!bsearch(path, removals->items, removals->count, sizeof(*removals->items),
			compare_with_removal)) {
		if (!*path)
			return false;
		*(strrchr(path, '/') ?: path) = '\0';
	}
	return true;
}

/* A member that the kernel drops has no name in the tree, but its data is in the image. */
static int strike_for_dropped(struct merger *merger, const struct layer *remover)
{
	const struct tree *tree = merger->tree;
	int r = 0;

	for (unsigned i = 0; r == 0 && i + 1 < merger->fs->from.layer; i++)
		if (layer_forwarded(&tree->stack->layers.items[i]))
			array_each(unplaced, &tree->routes[i].unplaced)
				if (r == 0 && unplaced->fate == FATE_DROPPED &&
				    is_covered(unplaced->member->name, remover->removals))
					r = strike(merger, i + 1, remover->label,
						   unplaced->member->name);
	return r;
}

/* An opaque folder takes the place of whatever is no folder. */
int merge_removals(struct merger *merger, const struct layer *layer)
{
	const struct removal *idle = NULL;
	bool has_removed = merger->tree->stack->wants.count > 0; /* which are placed later */
	int r = 0;

	if (!layer->removals || layer->removals->count == 0)
		return 0;
	array_each(removal, layer->removals) {
		struct dentry *victim = find_victim(merger->fs, removal);

		has_removed |= victim && victim->inode;
		idle = idle || removal->is_opaque ? idle : removal;
		if (victim && (!removal->is_opaque || !dentry_is(victim, S_IFDIR))) {
			r = remove_name(merger, victim, layer->label);
		} else if (victim && victim->inode->children > 0) {
			rootfs_expand(merger->fs, victim);
			for (struct dentry *child = victim->inode->first; r == 0 && child;
			     child = child->next)
				r = remove_name(merger, child, layer->label);
		}
		if (r < 0 || (r = merger_check_limits(merger)) < 0)
			return r;
	}
	/* Single ones are often idle, as those inside a folder that is removed are. */
	if (idle && !has_removed)
		diagnose_note(merger->diagnostics, "idle-whiteouts", idle->name,
			      "%s: its whiteouts remove nothing; no earlier source has %s",
			      layer->label, idle->name);
	return strike_for_dropped(merger, layer);
}

/* Loading has matched every name as its source spells it, so only the others are looked at. */
int merge_excludes(struct merger *merger)
{
	const dentry_array *dentries = &merger->fs->dentries;
	char path[NEWC_NAMESIZE_MAX];
	int r = 0;

	if (merger->recipe->rules->excludes.count == 0)
		return 0;
	if (merger->fs->root_inode.graft_from.through_symlink)
		rootfs_expand(merger->fs, &merger->fs->root);
	for (size_t i = 0; r == 0 && i < dentries->count; i++) {
		struct dentry *dentry = dentries->items[i];

		if (dentry->from.through_symlink && dentry_is_alive(dentry) &&
		    dentry_path(dentry, path) &&
		    recipe_excludes(merger->recipe, path, dentry_is(dentry, S_IFDIR)))
			r = remove_name(merger, dentry, "--exclude");
		if (dentry->inode && dentry->inode->graft_from.through_symlink)
			rootfs_expand(merger->fs, dentry);
	}
	return r;
}

/* What the command line wants is no source's, and stays. */
static void remove_needs(struct merger *merger, struct dentry *dentry, unsigned layer, bool itself)
{
	if (!dentry || !dentry->inode)
		return;
	for (struct dentry *child = dentry->inode->first; child; child = child->next)
		remove_needs(merger, child, layer, true);
	if (itself && dentry->inode->children == 0 && dentry->from.want_layer > 0 &&
	    dentry->from.want_layer < layer) {
		rootfs_unlink(dentry);
		merger->has_removed_need = true;
	}
}

void merge_removals_of_needs(struct merger *merger, unsigned layer)
{
	const removal_array *removals = merger->tree->stack->layers.items[layer - 1].removals;

	if (removals)
		array_each(removal, removals)
			remove_needs(merger, find_victim(merger->fs, removal), layer,
				     !removal->is_opaque);
}
