/* Listing the names of a tree, and finding the file that one leads to. */
#include "tree/tree.h"
#include "tree/unpack.h"

#define NAMES_SIZE_MAX (768 * MIB)

/* An image without a root gets this one as soon as vcpio writes it again. */
static const struct node implied_root = { .name = "", .mode = S_IFDIR | 0755 };

/*
 * What the kernel has anyway is no part of a tree, and nor is the drop-ins' folder for padding,
 * unless something else is in it.
 */
static bool is_listed(const struct dentry *dentry)
{
	bool is_pad = !dentry->parent->parent && strcmp(dentry->name, PAD_FOLDER) == 0 &&
		      dentry_is(dentry, S_IFDIR);

	if (!dentry_is_alive(dentry))
		return false;
	if ((!is_builtin(dentry) && !is_pad) || dentry->inode->graft)
		return true;
	for (const struct dentry *child = dentry->inode->first; child; child = child->next)
		if (child->inode && !is_builtin(child))
			return true;
	return false;
}

/* `folders` has the name of each folder so far, by its dentry. */
static int add_name(struct tree *tree, struct dentry *dentry, struct table *folders,
		    struct error *err)
{
	struct tree_name *name = arena_new(&tree->paths, struct tree_name);
	char path[NEWC_NAMESIZE_MAX];

	if (!dentry_path(dentry, path))
		return error_set(
			err, -ENAMETOOLONG,
			"%s: with symlinks followed, the name of %s is longer than 4095 bytes",
			dentry->from.label, dentry->name);
	if (tree->paths.size > NAMES_SIZE_MAX)
		return error_set(err, -E2BIG, "%s: makes more than 768 MiB of names",
				 dentry->from.label);
	if (!name || !(name->path = arena_string(&tree->paths, path)) ||
	    array_push(&tree->names, name) < 0)
		return error_memory(err);
	name->inode = dentry->inode;
	name->node = !dentry->parent && is_builtin(dentry) ? &implied_root : dentry->inode->node;
	name->parent = table_find(folders, (uintptr_t)dentry->parent, NULL, NULL);
	if (!dentry_is(dentry, S_IFDIR))
		return 0;
	rootfs_expand(&tree->fs, dentry);
	return tree->fs.lacks_memory || table_add(folders, (uintptr_t)dentry, name) < 0
		       ? error_memory(err)
		       : 0;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp((*(struct tree_name *const *)a)->path, (*(struct tree_name *const *)b)->path);
}

static bool is_name_of(const void *name, const void *node)
{
	return node_is_same_file(((const struct tree_name *)name)->node, node);
}

static int group_links(struct tree *tree)
{
	AUTO(table) struct table files = { 0 };

	for (size_t i = 0; i < tree->names.count; i++) {
		struct tree_name *name = tree->names.items[i], *first = NULL;

		if (name->node->flags & NODE_LINKED) {
			uint64_t hash = node_hash_file(name->node);

			first = table_find(&files, hash, is_name_of, name->node);
			if (!first && table_add(&files, hash, name) < 0)
				return -ENOMEM;
		}
		first = first ? first : name;
		first->links++;
		name->first = first;
		name->index = i;
	}
	return 0;
}

int tree_list_names(struct tree *tree, struct error *err)
{
	struct rootfs *fs = &tree->fs;
	AUTO(table) struct table folders = { 0 };
	int r = add_name(tree, &fs->root, &folders, err);

	/* Each folder adds the names of its graft as it is met. */
	for (size_t i = 0; r == 0 && i < fs->dentries.count; i++)
		if (is_listed(fs->dentries.items[i]))
			r = add_name(tree, fs->dentries.items[i], &folders, err);
	if (r < 0)
		return r;
	array_sort(&tree->names, compare_names);
	return group_links(tree) < 0 ? error_memory(err) : 0;
}

int tree_find_file(struct tree *tree, const char *name, const struct node **node, struct error *err)
{
	struct rootfs *fs = &tree->fs;
	AUTO(array) dentry_array trail = { 0 };
	struct dentry *at = &fs->root;
	const struct dentry *link = NULL;
	int r;

	if (!*name)
		return error_set(err, -ENOENT, "the name of the file is empty");
	fs->trail = &trail;
	r = rootfs_follow(fs, &at, name, strlen(name), NULL);
	fs->trail = NULL;
	array_each(passed, &trail)
		link = dentry_is(*passed, S_IFLNK) ? *passed : link;
	if (r == -ENOENT && link)
		return error_set(err, r, "%s: is not in the archive, where %s is a symlink to %s",
				 name, link->name, link->inode->node->target);
	if (r == -ENOENT)
		return error_set(err, r, "%s: is not in the archive", name);
	if (r < 0)
		return error_cause(err, r, "%s", name);
	if (!dentry_is(at, S_IFREG))
		return error_set(err, -EINVAL, "%s: is %s", name,
				 dentry_is(at, S_IFDIR) ? "a folder" : "not a regular file");
	*node = at->inode->node;
	return 0;
}
