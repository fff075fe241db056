/*
 * Which version of each early file the kernel is to load: that of the last layer. Within one
 * initramfs it is the first raw member, as the early reader would find it there.
 */
#include "tree/merger.h"

static struct early_file *noted_for(const struct merger *merger, const struct dentry *dentry)
{
	return table_find(&merger->early, (uintptr_t)dentry, NULL, NULL);
}

int early_note_member(struct merger *merger, struct early_file file, const struct binding *replaced)
{
	struct early_file *noted = noted_for(merger, file.dentry);
	const struct node *old = replaced->inode ? replaced->inode->node : NULL;
	bool was_loadable = old && S_ISREG(old->mode) &&
			    (!(old->flags & NODE_MEMBER) ||
			     (noted && noted->from.layer == replaced->from.layer));

	file.node = file.dentry->inode->node;
	file.from = merger->fs->from;
	if (noted && noted->from.layer == file.from.layer &&
	    (file.member->packed || !noted->member->packed))
		return 0;
	if (file.member->packed && !was_loadable)
		return 0;
	if (file.member->packed)
		file.hidden = *replaced;
	merger->tree->has_outdated_early |= noted != NULL;
	if (!noted) {
		noted = arena_new(&merger->fs->arena, struct early_file);
		if (!noted || table_add(&merger->early, (uintptr_t)file.dentry, noted) < 0)
			return error_memory(merger->err);
	}
	*noted = file;
	return 0;
}

static int gather_members(struct merger *merger)
{
	array_each(dentry, &merger->fs->dentries) {
		struct early_file *noted = noted_for(merger, *dentry);

		if (!noted)
			continue;
		if (!dentry_is_alive(*dentry) || noted->from.layer != (*dentry)->from.layer) {
			merger->tree->has_outdated_early = true;
			continue;
		}
		/* The data of a hard link may have come with a later name. */
		if (noted->node->size == 0 && noted->member->header.nlink > 1 &&
		    dentry_is(*dentry, S_IFREG) && !(*dentry)->inode->is_packed)
			noted->node = (*dentry)->inode->node;
		if (array_push(&merger->tree->early, *noted) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int gather_items(struct merger *merger, struct dentry *folder)
{
	int r = 0;

	if (!dentry_is(folder, S_IFDIR))
		return 0;
	rootfs_expand(merger->fs, folder);
	for (struct dentry *child = folder->inode->first; r == 0 && child; child = child->next) {
		struct early_file file = { .dentry = child, .from = child->from };
		const struct early_file *noted = noted_for(merger, child);

		if (!dentry_is(child, S_IFREG)) {
			r = gather_items(merger, child);
			continue;
		}
		file.node = child->inode->node;
		if (!(file.node->flags & NODE_MEMBER) &&
		    !(noted && noted->from.layer == child->from.layer))
			r = array_push(&merger->tree->early, file);
	}
	return r;
}

/* The early reader compares names, and follows no symlink. */
int early_gather(struct merger *merger)
{
	int r = gather_members(merger);

	for (size_t i = 0; r == 0 && i < COUNT_OF(newc_early_folders); i++)
		r = gather_items(merger, rootfs_reach(merger->fs, newc_early_folders[i],
						      strlen(newc_early_folders[i])));
	return r < 0 ? error_memory(merger->err) : 0;
}
