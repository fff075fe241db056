/* What the kernel's own archive, which it unpacks before any other, has unless it is configured
 * otherwise. */
#pragma once

#include "merge/rootfs.h"

/* Adds dev, dev/console and root to an empty model: 0 or -ENOMEM. */
int builtin_unpack(struct rootfs *fs);
/* Gives those names a dentry where a graft has them, so that it can be seen how the two meet. */
void builtin_look_up(struct rootfs *fs);
/* The node of the folder of that archive that `path` lies in, or NULL. */
const struct node *builtin_folder_above(const char *path);

static inline bool is_builtin(const struct dentry *dentry)
{
	return dentry->inode->node->flags & NODE_BUILTIN;
}
