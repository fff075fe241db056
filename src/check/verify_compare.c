/* Comparing two unpacked images. */
#include <string.h>

#include "tree/read.h"
#include "tree/unpack.h"

#define MISSING "is missing from the archive"
#define SURPLUS "is not in the sources"

struct comparer {
	const struct unpacked *actual, *expected;
	struct findings *findings;
};

static bool same_content(const struct comparer *comparer, const struct inode *actual,
			 const struct inode *expected)
{
	const struct node *a = actual->node, *b = expected->node;

	if (S_ISLNK(a->mode))
		return strcmp(a->target, b->target) == 0;
	if (S_ISREG(a->mode))
		return a->size == b->size &&
		       unpacked_content(comparer->actual, actual)->digest ==
			       unpacked_content(comparer->expected, expected)->digest;
	return a->rdev == b->rdev;
}

static const char *difference(const struct comparer *comparer, const struct inode *actual,
			      const struct inode *expected)
{
	const struct node *a = actual->node, *b = expected->node;

	if ((a->mode ^ b->mode) & S_IFMT)
		return "type";
	if (!same_content(comparer, actual, expected))
		return S_ISREG(a->mode) ? "content" : S_ISLNK(a->mode) ? "target" : "device number";
	if (a->mode != b->mode)
		return "mode";
	if (a->uid != b->uid || a->gid != b->gid)
		return "owner";
	if (actual->links != expected->links)
		return "number of hard links";
	return a->mtime != b->mtime ? "mtime" : NULL;
}

/* Continues a sentence that begins with the name; NULL if the early reader finds no difference. */
static const char *early_difference(const struct comparer *comparer, const char *name)
{
	const struct loaded_file *actual = early_find(&comparer->actual->early, name);
	const struct loaded_file *expected = early_find(&comparer->expected->early, name);

	if (actual && expected)
		return actual->size == expected->size && actual->digest == expected->digest
			       ? NULL
			       : "differs in content, where the kernel loads it early";
	if (expected)
		return rootfs_descend(&comparer->actual->fs, name)
			       ? "is loaded early from the sources, but not from the archive"
			       : MISSING;
	if (actual)
		return rootfs_descend(&comparer->expected->fs, name)
			       ? "is loaded early from the archive, but not from the sources"
			       : SURPLUS;
	return NULL;
}

static void report_early(const struct comparer *comparer, const char *name)
{
	const char *what = early_difference(comparer, name);

	if (what)
		findings_fail(comparer->findings, name, "%s %s", name, what);
}

/* An early file needs no folders, and without them neither it nor they reach the root. */
static bool may_be_absent(const struct unpacked *from, const char *path)
{
	return early_has_path(&from->early, path) || strcmp(path, PAD_FOLDER) == 0;
}

static void compare_names(const struct comparer *comparer, bool from_expected)
{
	const struct unpacked *these = from_expected ? comparer->expected : comparer->actual;
	const struct unpacked *those = from_expected ? comparer->actual : comparer->expected;
	char path[NEWC_NAMESIZE_MAX];

	array_each(dentry, &these->fs.dentries) {
		const struct dentry *other;
		const char *what = NULL;

		if (!dentry_is_alive(*dentry) || is_builtin(*dentry))
			continue;
		dentry_path(*dentry, path);
		if (newc_is_early(path) && early_difference(comparer, path))
			continue;
		other = rootfs_descend(&those->fs, path);
		other = other && !is_builtin(other) ? other : NULL;
		if (other && from_expected)
			what = difference(comparer, other->inode, (*dentry)->inode);
		if (!other && !may_be_absent(those, path))
			findings_fail(comparer->findings, path, "%s %s", path,
				      from_expected ? MISSING : SURPLUS);
		else if (what)
			findings_fail(comparer->findings, path, "%s differs in %s", path, what);
	}
}

/* Sources that do not describe the root match any. */
static void compare_roots(const struct comparer *comparer)
{
	const struct inode *actual = &comparer->actual->fs.root_inode;
	const char *what = difference(comparer, actual, &comparer->expected->fs.root_inode);

	if (what && comparer->expected->has_explicit_root)
		findings_fail(comparer->findings, ".", "the root differs in %s", what);
}

void verify_compare(const struct unpacked *actual, const struct unpacked *expected,
		    struct findings *findings)
{
	struct comparer comparer = { .actual = actual, .expected = expected, .findings = findings };

	array_each(file, &expected->early.files)
		report_early(&comparer, (*file)->name);
	array_each(file, &actual->early.files)
		if (!early_find(&expected->early, (*file)->name))
			report_early(&comparer, (*file)->name);
	compare_roots(&comparer);
	compare_names(&comparer, true);
	compare_names(&comparer, false);
}
