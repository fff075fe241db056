/* Comparing two unpacked images. */
#include <string.h>

#include "inspect/verify.h"

static bool same_content(const struct inode *a, const struct inode *b)
{
	if (S_ISLNK(a->node->mode))
		return strcmp(a->node->target, b->node->target) == 0;
	if (S_ISREG(a->node->mode))
		return a->node->size == b->node->size && a->digest == b->digest;
	return a->node->rdev == b->node->rdev;
}

static const char *difference(const struct inode *a, const struct inode *b)
{
	if ((a->node->mode ^ b->node->mode) & S_IFMT)
		return "type";
	if (!same_content(a, b))
		return S_ISREG(a->node->mode)   ? "content"
		       : S_ISLNK(a->node->mode) ? "target"
						: "device number";
	if (a->node->mode != b->node->mode)
		return "mode";
	if (a->node->uid != b->node->uid || a->node->gid != b->node->gid)
		return "owner";
	if (a->links != b->links)
		return "number of hard links";
	return a->node->mtime != b->node->mtime ? "mtime" : NULL;
}

static void compare_names(const struct rootfs *these, const struct rootfs *those,
			  const char *if_absent, bool in_detail, struct findings *findings)
{
	char path[NEWC_NAMESIZE_MAX];

	array_each(dentry, &these->dentries) {
		const struct dentry *other;
		const char *what;

		if (!dentry_is_alive(*dentry))
			continue;
		dentry_path(*dentry, path);
		other = rootfs_descend(those, path);
		what = other && in_detail ? difference((*dentry)->inode, other->inode) : NULL;
		if (!other && strcmp(path, PAD_FOLDER) != 0)
			findings_add(findings, "%s %s", path, if_absent);
		else if (what)
			findings_add(findings, "%s differs in %s", path, what);
	}
}

void verify_compare(const struct rootfs *actual, const struct rootfs *expected,
		    struct findings *findings)
{
	compare_names(expected, actual, "is missing from the archive", true, findings);
	compare_names(actual, expected, "is not in the sources", false, findings);
}
