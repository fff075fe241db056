#include "tree/names.h"

#include <string.h>

#include "source/load.h"

#define NAMES_SIZE_MAX (768 * MIB)

int view_load(struct view *view, const struct recipe *recipe, struct error *err)
{
	int r = stack_load(&(struct load_request){ .recipe = recipe }, &view->stack, err);

	assert(recipe->rules.flattens);
	return r < 0 ? r : tree_merge(view->stack, &recipe->rules, &view->tree, err);
}

void view_cleanup(struct view *view)
{
	free(view->names.items);
	arena_cleanup(&view->arena);
	tree_free(view->tree);
	stack_free(view->stack);
}

/* `folders` has the name of each folder so far, by its dentry. */
static int add_name(struct view *view, struct dentry *dentry, struct table *folders,
		    struct error *err)
{
	struct view_name *name = arena_new(&view->arena, struct view_name);
	char path[NEWC_NAMESIZE_MAX];

	if (!dentry_path(dentry, path))
		return error_set(
			err, -ENAMETOOLONG,
			"%s: with symlinks followed, the name of %s is longer than 4095 bytes",
			dentry->from.label, dentry->name);
	if (view->arena.size > NAMES_SIZE_MAX)
		return error_set(err, -E2BIG, "%s: makes more than 768 MiB of names",
				 dentry->from.label);
	if (!name || !(name->path = arena_string(&view->arena, path)) ||
	    array_push(&view->names, name) < 0)
		return error_memory(err);
	name->node = dentry->inode->node;
	name->parent = table_find(folders, (uintptr_t)dentry->parent, NULL, NULL);
	if (!dentry_is(dentry, S_IFDIR))
		return 0;
	rootfs_expand(&view->tree->fs, dentry);
	return view->tree->fs.lacks_memory || table_add(folders, (uintptr_t)dentry, name) < 0
		       ? error_memory(err)
		       : 0;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp((*(struct view_name *const *)a)->path, (*(struct view_name *const *)b)->path);
}

static bool is_name_of(const void *name, const void *node)
{
	return node_is_same_file(((const struct view_name *)name)->node, node);
}

static int group_links(struct view *view)
{
	AUTO(table) struct table files = { 0 };

	for (size_t i = 0; i < view->names.count; i++) {
		struct view_name *name = view->names.items[i], *first = NULL;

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

int view_list_names(struct view *view, struct error *err)
{
	struct rootfs *fs = &view->tree->fs;
	AUTO(table) struct table folders = { 0 };
	int r = add_name(view, &fs->root, &folders, err);

	/* Each folder adds the names of its graft as it is met. */
	for (size_t i = 0; r == 0 && i < fs->dentries.count; i++)
		if (dentry_is_alive(fs->dentries.items[i]))
			r = add_name(view, fs->dentries.items[i], &folders, err);
	if (r < 0)
		return r;
	array_sort(&view->names, compare_names);
	return group_links(view) < 0 ? error_memory(err) : 0;
}

const struct view_name *view_find_name(const struct view *view, const char *path)
{
	const struct view_name *key = &(struct view_name){ .path = path };
	struct view_name **found = bsearch(&key, view->names.items, view->names.count,
					   sizeof(struct view_name *), compare_names);

	return found ? *found : NULL;
}

static int refuse_missing(const char *name, const dentry_array *trail, struct error *err)
{
	const struct dentry *link = NULL;

	array_each(passed, trail)
		link = dentry_is(*passed, S_IFLNK) ? *passed : link;
	if (!link)
		return error_set(err, -ENOENT, "%s: is not in the archive", name);
	return error_set(err, -ENOENT, "%s: is not in the archive, where %s is a symlink to %s",
			 name, link->name, link->inode->node->target);
}

int view_find_file(struct view *view, const char *name, const struct node **node, struct error *err)
{
	struct rootfs *fs = &view->tree->fs;
	AUTO(array) dentry_array trail = { 0 };
	struct dentry *at = &fs->root;
	int r;

	if (!*name)
		return error_set(err, -ENOENT, "the name of the file is empty");
	fs->trail = &trail;
	r = rootfs_follow(fs, &at, name, strlen(name), NULL);
	fs->trail = NULL;
	if (r == -ENOENT)
		return refuse_missing(name, &trail, err);
	if (r < 0)
		return error_cause(err, r, "%s", name);
	if (!dentry_is(at, S_IFREG))
		return error_set(err, -EINVAL, "%s: is %s", name,
				 dentry_is(at, S_IFDIR) ? "a folder" : "not a regular file");
	*node = at->inode->node;
	return 0;
}
