/*
 * Whiteouts. No entry of an archive removes a name, and a forwarded image would still carry the
 * data. So each image that a whiteout strikes is noted, and tree.c flattens it and merges again.
 */
#include <stdio.h>

#include "tree/merger.h"

/* The dentry, even if it is unlinked: an image may have had the name before something else did. */
static struct dentry *find_victim(struct rootfs *fs, const struct removal *removal)
{
	const char *leaf = path_name(removal->name);
	struct dentry *at = &fs->root;

	if (rootfs_follow(fs, &at, removal->name, leaf - removal->name, NULL) < 0 ||
	    !dentry_is(at, S_IFDIR))
		return NULL;
	return *leaf ? rootfs_child(fs, at, leaf) ?: rootfs_find(fs, at->inode, leaf) : at;
}

static int remove_name(struct merger *merger, struct dentry *dentry)
{
	const struct stack *stack = merger->tree->stack;
	char path[NEWC_NAMESIZE_MAX];

	for (unsigned layer = 1; dentry->images && layer < merger->fs->from.layer; layer++) {
		AUTO_FREE char *reason = NULL;

		if (!(dentry->images & layer_bit(layer)) || merger->struck[layer - 1] ||
		    !layer_forwarded(&stack->layers.items[layer - 1]))
			continue;
		dentry_path(dentry, path);
		if (asprintf(&reason, "%s removes %s", merger->fs->from.label, path) < 0 ||
		    !(merger->struck[layer - 1] =
			      arena_string(&merger->tree->stack->arena, reason)))
			return error_memory(merger->err);
	}
	rootfs_unlink(dentry);
	return 0;
}

/* An opaque folder takes the place of whatever is no folder. */
int merge_removals(struct merger *merger, const struct layer *layer)
{
	int r = 0;

	for (size_t i = 0; r == 0 && layer->removals && i < layer->removals->count; i++) {
		const struct removal *removal = &layer->removals->items[i];
		struct dentry *victim = find_victim(merger->fs, removal);

		if (victim && (!removal->is_opaque || !dentry_is(victim, S_IFDIR))) {
			r = remove_name(merger, victim);
		} else if (victim && victim->inode->children > 0) {
			rootfs_expand(merger->fs, victim);
			for (struct dentry *child = victim->inode->first; r == 0 && child;
			     child = child->next)
				r = remove_name(merger, child);
		}
		r = r ?: merger_check_limits(merger);
	}
	return r;
}

/* What the command line wants is no source's, and stays. */
static void remove_needs(struct dentry *dentry, unsigned layer, bool itself)
{
	if (!dentry || !dentry->inode)
		return;
	for (struct dentry *child = dentry->inode->first; child; child = child->next)
		remove_needs(child, layer, true);
	if (itself && dentry->inode->children == 0 && dentry->from.want_layer > 0 &&
	    dentry->from.want_layer < layer)
		rootfs_unlink(dentry);
}

void merge_removals_of_needs(struct merger *merger, unsigned layer)
{
	const removal_array *removals = merger->tree->stack->layers.items[layer - 1].removals;

	if (removals)
		array_each(removal, removals)
			remove_needs(find_victim(merger->fs, removal), layer, !removal->is_opaque);
}
