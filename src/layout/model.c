/* vcpio's own entries, as the model of the kernel takes them. */
#include <sys/sysmacros.h>

#include "layout/planner.h"

/* Hard links among them are left out: they lie within one segment, and nothing overrides them. */
void model_foresee(struct rootfs *kernel, const struct entry *entry,
		   struct modelled_entry *modelled)
{
	const struct node *node = entry->node;
	dev_t rdev = mode_is_device(node->mode) ? node->rdev : 0;

	modelled->member = (struct cpio_member){
		.header = { .mode = node->mode,
			    .nlink = 1,
			    .size = node->size,
			    .rdev_major = major(rdev),
			    .rdev_minor = minor(rdev) },
		.name = entry_name(entry, modelled->name),
		.target = S_ISLNK(node->mode) ? node->target : NULL,
	};
	unpack_foresee(&(struct unpack){ .fs = kernel }, &modelled->member, &modelled->step);
}

int model_apply(struct rootfs *kernel, const struct entry *entry,
		const struct modelled_entry *modelled, struct dentry **made)
{
	int r = unpack_apply(&(struct unpack){ .fs = kernel }, &modelled->member, &modelled->step,
			     made);

	if (r == 0 && *made)
		(*made)->inode->node = entry->node;
	return r;
}

bool model_has_root(const struct rootfs *kernel, const struct tree *tree)
{
	const struct node *there = kernel->root_inode.node, *wanted = tree->fs.root_inode.node;

	return there->mode == wanted->mode && there->uid == wanted->uid &&
	       there->gid == wanted->gid;
}
