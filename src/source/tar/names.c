#include "source/tar/names.h"

#include "base/path.h"
#include "format/newc.h"

struct lookup {
	struct tar_names *names;
	bool makes;
	int symlinks;
};

void tar_names_cleanup(struct tar_names *names)
{
	free(names->all.items);
	table_cleanup(&names->by_name);
}

static uint64_t hash_of(const struct tar_name *name)
{
	return hash_string(name->leaf, (uintptr_t)name->parent);
}

static bool has_place(const void *item, const void *key)
{
	const struct tar_name *a = item, *b = key;

	return a->parent == b->parent && strcmp(a->leaf, b->leaf) == 0;
}

struct tar_name *tar_names_child(const struct tar_names *names, const struct tar_name *folder,
				 const char *leaf)
{
	struct tar_name key = { .parent = (struct tar_name *)folder, .leaf = leaf };

	return table_find(&names->by_name, hash_of(&key), has_place, &key);
}

struct tar_name *tar_names_add(struct tar_names *names, struct tar_name *folder, const char *leaf)
{
	struct tar_name *name = arena_new(names->arena, struct tar_name);

	if (!name || !leaf)
		return NULL;
	*name = (struct tar_name){ .parent = folder,
				   .next = folder->first,
				   .leaf = leaf,
				   .node = { .name = leaf, .mode = S_IFDIR | 0755 } };
	if (array_push(&names->all, name) < 0 ||
	    table_add(&names->by_name, hash_of(name), name) < 0)
		return NULL;
	return folder->first = name;
}

static int follow(struct lookup *lookup, struct tar_name **at, const char *path, const char *end);

static int step(struct lookup *lookup, struct tar_name **at, const char *leaf)
{
	struct tar_names *names = lookup->names;
	struct tar_name *next;

	names->symlink_steps += lookup->symlinks > 0;
	if (names->symlink_steps > SYMLINK_STEPS_MAX || names->all.count > ENTRIES_MAX)
		return -E2BIG;
	if (!S_ISDIR((*at)->node.mode))
		return -ENOTDIR;
	if (strcmp(leaf, "..") == 0 && (*at)->parent)
		*at = (*at)->parent;
	if (strcmp(leaf, ".") == 0 || strcmp(leaf, "..") == 0)
		return 0;
	next = tar_names_child(names, *at, leaf);
	if (!next && lookup->makes)
		next = tar_names_add(names, *at, arena_string(names->arena, leaf));
	if (!next)
		return lookup->makes ? -ENOMEM : -ENOENT;
	if (!S_ISLNK(next->node.mode)) {
		*at = next;
		return 0;
	}
	return ++lookup->symlinks > SYMLINKS_MAX
		       ? -ELOOP
		       : follow(lookup, at, next->node.target, next->node.target + next->node.size);
}

/* `end` is the end of the path, or of a slash in it. */
static int follow(struct lookup *lookup, struct tar_name **at, const char *path, const char *end)
{
	char leaf[NAME_MAX + 1];
	int r = 0;

	if (*path == '/')
		*at = &lookup->names->root;
	while (r == 0 && path + strspn(path, "/") < end && (r = path_next_name(&path, leaf)) > 0)
		r = step(lookup, at, leaf);
	return r;
}

int tar_names_folder(struct tar_names *names, const char *path, bool makes,
		     struct tar_name **result)
{
	struct lookup lookup = { .names = names, .makes = makes };
	int r;

	*result = &names->root;
	r = follow(&lookup, result, path, path_name(path));
	if (r == 0 && !S_ISDIR((*result)->node.mode))
		return -ENOTDIR;
	return r < 0 ? r : lookup.symlinks;
}

struct tar_name *tar_names_find(struct tar_names *names, const char *path)
{
	struct tar_name *folder;

	return tar_names_folder(names, path, false, &folder) < 0
		       ? NULL
		       : tar_names_child(names, folder, path_name(path));
}

struct tar_name *tar_names_follow(struct tar_names *names, const char *path)
{
	struct tar_name *at = &names->root;

	return follow(&(struct lookup){ .names = names }, &at, path, strchr(path, '\0')) < 0 ? NULL
											     : at;
}

void tar_names_touch(const struct tar_names *names, struct tar_name *name)
{
	for (; name && name->layer != names->layer; name = name->parent)
		name->layer = names->layer;
}

void tar_names_drop(struct tar_names *names, struct tar_name *name)
{
	name->is_gone = true;
	table_remove(&names->by_name, hash_of(name), name);
}

/* A folder's list loses the names that are gone here, so that none is gone through twice. */
void tar_names_prune(struct tar_names *names, struct tar_name *name, bool itself)
{
	if (itself && name->layer != names->layer) {
		tar_names_drop(names, name);
		return;
	}
	for (struct tar_name **link = &name->first; *link && name->pruned_in != names->layer;) {
		if (!(*link)->is_gone)
			tar_names_prune(names, *link, true);
		if ((*link)->is_gone)
			*link = (*link)->next;
		else
			link = &(*link)->next;
	}
	name->pruned_in = names->layer;
}

const char *tar_name_path(const struct tar_name *name, char room[PATH_MAX])
{
	char *start = room + NEWC_NAME_MAX;

	for (*start = '\0'; name->parent; name = name->parent) {
		size_t length = strlen(name->leaf);
		bool has_slash = name->parent->parent != NULL;

		if (length + has_slash > (size_t)(start - room))
			return NULL;
		start = memcpy(start - length, name->leaf, length);
		if (has_slash)
			*--start = '/';
	}
	return start;
}
