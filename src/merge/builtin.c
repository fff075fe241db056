#include "merge/builtin.h"

#include <string.h>

static const struct node dev = { .name = "dev", .mode = S_IFDIR | 0755, .flags = NODE_BUILTIN };
static const struct node home = { .name = "root", .mode = S_IFDIR | 0700, .flags = NODE_BUILTIN };
static const struct node console = {
	.name = "console",
	.mode = S_IFCHR | 0600,
	.rdev = 5 << 8 | 1,
	.flags = NODE_BUILTIN,
};

int builtin_unpack(struct rootfs *fs)
{
	struct dentry *folder;

	fs->from = (struct provenance){ .label = "the kernel's own archive" };
	folder = rootfs_create(fs, &fs->root, dev.name, &dev);
	return folder && rootfs_create(fs, folder, console.name, &console) &&
			       rootfs_create(fs, &fs->root, home.name, &home)
		       ? 0
		       : -ENOMEM;
}

void builtin_look_up(struct rootfs *fs)
{
	rootfs_reach(fs, "dev/console", strlen("dev/console"));
}

const struct node *builtin_folder_above(const char *path)
{
	path += strncmp(path, "./", 2) == 0 ? 2 : strspn(path, "/");
	if (strncmp(path, "dev/", strlen("dev/")) == 0)
		return &dev;
	return strncmp(path, "root/", strlen("root/")) == 0 ? &home : NULL;
}
