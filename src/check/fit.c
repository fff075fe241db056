/* Whether an image's /init and modules are for a certain kernel. */
#include <fnmatch.h>

#include "check/kernel.h"
#include "deps/machine.h"

static int check_machine(const struct check *check, const struct kernel *kernel, struct error *err)
{
	if (machine_runs(kernel->machine, check->machine))
		return 0;
	return error_set(err, -EUNMET, "is for %s, and %s is for %s", machine_name(kernel->machine),
			 check_init_path(check), machine_name(check->machine));
}

static struct dentry *find_folder(struct rootfs *fs, struct dentry *from, const char *path)
{
	return from && rootfs_follow(fs, &from, path, strlen(path), NULL) == 0 ? from : NULL;
}

/* The child of `top` that `dentry` lies below, or NULL. */
static const struct dentry *child_above(const struct dentry *top, const struct dentry *dentry)
{
	for (; dentry->parent; dentry = dentry->parent)
		if (dentry->parent->parent == top)
			return dentry->parent;
	return NULL;
}

/* A kernel that has all it needs built in has only indexes, so any file counts as its own. */
static int check_version(struct rootfs *fs, const char *version, struct error *err)
{
	struct dentry *tops[] = { find_folder(fs, &fs->root, "lib/modules"),
				  find_folder(fs, &fs->root, "usr/lib/modules") };
	const struct dentry *other = NULL;

	for (size_t i = 0; i < COUNT_OF(tops); i++) {
		const struct dentry *own = find_folder(fs, tops[i], version);

		if (own && own->inode->children > 0)
			return 0;
	}
	array_each(each, &fs->dentries) {
		if (other || !dentry_is(*each, S_IFREG) ||
		    fnmatch("*.ko?(.*)", (*each)->name, FNM_EXTMATCH) != 0 ||
		    !dentry_is_alive(*each))
			continue;
		for (size_t i = 0; i < COUNT_OF(tops) && !other; i++)
			other = tops[i] ? child_above(tops[i], *each) : NULL;
		/* Only a folder that is named like a version tells which kernel it is for. */
		if (other && fnmatch("[0-9]*", other->name, 0) != 0)
			other = NULL;
	}
	return other ? error_set(err, -EUNMET,
				 "is Linux %s, and the image has modules for %s but none for that",
				 version, other->name)
		     : 0;
}

int check_kernel_fits(struct check *check, const struct kernel *kernel, struct error *err)
{
	int r = check_machine(check, kernel, err);

	return r < 0 || !*kernel->version ? r
					  : check_version(&check->tree->fs, kernel->version, err);
}
