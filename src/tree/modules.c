/*
 * Checking the modules that the layers bring. The installed indexes are about to take the place of
 * any others, and must serve those modules too.
 */
#include <ctype.h>
#include <stdio.h>

#include "tree/merger.h"

struct checker {
	struct merger *merger;
	const struct needs *needs;
	size_t prefix;          /* the length of the folder's name in the archive, and a slash */
	unsigned indexed_layer; /* the image whose own indexes are lost, or 0 */
	char *index;            /* a copy of the installed modules.dep, once it is needed */
	struct table indexed; /* the paths in `index` by stem, each followed by its dependencies */
};

static uint64_t hash_stem(const char *path)
{
	return hash_bytes(path, ko_stem_length(path), 0);
}

static bool has_same_stem(const void *a, const void *b)
{
	return ko_stem_length(a) == ko_stem_length(b) && memcmp(a, b, ko_stem_length(a)) == 0;
}

/* The path under which the index has that module, however it is compressed; or NULL. */
static const char *indexed_path(const struct checker *checker, const char *path)
{
	return table_find(&checker->indexed, hash_stem(path), has_same_stem, path);
}

static int read_index(struct checker *checker)
{
	char *text = checker->index = strdup(checker->needs->module_index);

	while (text) {
		char *line = strsep(&text, "\n"), *path = strsep(&line, ":");

		if (line && ko_stem_length(path) > 0 && !indexed_path(checker, path) &&
		    table_add(&checker->indexed, hash_stem(path), path) < 0)
			return -ENOMEM;
	}
	return checker->index ? 0 : -ENOMEM;
}

/*
 * An image or a rebuilt module is often not compressed as the installed one is. modprobe goes by
 * the bytes, so a symlink under the indexed name will do.
 */
static int add_indexed_name(struct merger *merger, const struct dentry *module, const char *name)
{
	const struct dentry *other = rootfs_child(merger->fs, module->parent, name);
	unsigned layer = module->from.layer;

	if (strlen(name) > NAME_MAX || dentry_is(other, S_IFDIR))
		return 0;
	/* A need ranks just below the list that wants it. */
	if (other && (other->from.layer == merger->fs->from.layer ? layer < other->from.want_layer
								  : layer <= other->from.layer))
		return 0;
	return merger_add_symlink(merger, module->parent, name, module->name)
		       ? 0
		       : error_memory(merger->err);
}

static bool has_module(const struct checker *checker, const char *indexed)
{
	char path[PATH_MAX];

	for (size_t i = 0; i < KO_ENDINGS; i++)
		if (snprintf(path, sizeof(path), "%s/%.*s%s", checker->needs->module_folder,
			     (int)(ko_stem_length(indexed) - strlen(".ko")), indexed,
			     ko_endings[i]) < PATH_MAX &&
		    rootfs_find_file(checker->merger->fs, path))
			return true;
	return false;
}

/* The installed module of the same name may need more than the layer's own did. */
static int check_dependencies(const struct checker *checker, const struct dentry *module,
			      const char *indexed)
{
	AUTO_FREE char *line = strdup(indexed + strlen(indexed) + 1);
	char *rest = line;

	if (!line)
		return error_memory(checker->merger->err);
	for (const char *needed; (needed = strsep(&rest, " "));)
		if (ko_stem_length(needed) > 0 && !has_module(checker, needed))
			diagnose_warning(
				checker->merger->diagnostics, "module-dependency", "",
				"%s: by the installed indexes, %s needs %s; add that as a module",
				module->from.label, module->name, path_name(needed));
	return 0;
}

static int check_module(struct checker *checker, const struct dentry *module)
{
	const struct want *want = checker->needs->module_want;
	char path[NEWC_NAMESIZE_MAX];
	const char *indexed;

	if (!dentry_path(module, path))
		return 0;
	if (!checker->index && read_index(checker) < 0)
		return error_memory(checker->merger->err);
	indexed = indexed_path(checker, path + checker->prefix);
	if (indexed)
		return check_dependencies(checker, module, indexed)
			       ?: add_indexed_name(checker->merger, module, path_name(indexed));
	if (module->from.layer == checker->indexed_layer)
		return error_set(checker->merger->err, -EEXIST,
				 "%s: has %s, which modprobe would no longer find, since the "
				 "indexes that %s brings lack it; "
				 "rebuild that image, or choose its modules with --kmoddir",
				 module->from.label, path, want->label);
	diagnose_warning(checker->merger->diagnostics, "module-not-indexed", path,
			 "%s: %s is not in the indexes, so insmod will load it, but not modprobe",
			 module->from.label, path);
	return 0;
}

static int check_folder(struct checker *checker, struct dentry *folder, unsigned depth)
{
	int r = 0;

	rootfs_expand(checker->merger->fs, folder);
	for (struct dentry *child = folder->inode->first; r == 0 && child; child = child->next) {
		if (dentry_is(child, S_IFDIR) && depth < NEWC_NAME_MAX / 2)
			r = check_folder(checker, child, depth + 1);
		else if (dentry_is(child, S_IFREG) && ko_stem_length(child->name) > 0 &&
			 child->from.layer != checker->merger->fs->from.layer)
			r = check_module(checker, child);
	}
	return r;
}

/* --kver is easily forgotten, and its default is the kernel that happens to run. */
static int check_version(struct merger *merger, const struct dentry *folder)
{
	const struct rules *rules = merger->recipe->rules;
	const struct dentry *other;

	if (!folder->parent || folder->from.layer != merger->fs->from.layer)
		return 0;
	rootfs_expand(merger->fs, folder->parent);
	for (other = folder->parent->inode->first; other; other = other->next)
		if (other != folder && dentry_is(other, S_IFDIR) &&
		    isdigit((unsigned char)*other->name))
			break;
	if (!other)
		return 0;
	if (!rules->kver && !rules->kmoddir)
		return error_coded(
			merger->err, -EINVAL, "module-version",
			"%s has modules for Linux %s, and this machine runs %s; choose with --kver",
			other->from.label, other->name, folder->name);
	diagnose_warning(
		merger->diagnostics, "module-version", "",
		"%s has modules for Linux %s, but those that are added are for %s; see --kver",
		other->from.label, other->name, folder->name);
	return 0;
}

struct dentry *merger_find_modules(struct merger *merger, const struct needs *needs,
				   char path[NEWC_NAMESIZE_MAX])
{
	const char *name = needs->module_folder;
	struct dentry *folder = &merger->fs->root;

	return rootfs_follow(merger->fs, &folder, name, strlen(name), NULL) == 0 &&
			       dentry_is(folder, S_IFDIR) && dentry_path(folder, path)
		       ? folder
		       : NULL;
}

int merge_check_modules(struct merger *merger, const struct needs *needs)
{
	struct checker checker = { .merger = merger, .needs = needs };
	char path[NEWC_NAMESIZE_MAX];
	struct dentry *folder = merger_find_modules(merger, needs, path), *index;
	int r = folder ? check_version(merger, folder) : 0;

	if (r < 0 || !folder || needs->reindexes || !needs->module_index)
		return r;
	checker.prefix = strlen(path) + (*path != '\0');
	index = rootfs_child(merger->fs, folder, "modules.dep");
	if (index && index->from.layer > 0 && index->from.layer != merger->fs->from.layer &&
	    merger->tree->stack->layers.items[index->from.layer - 1].initramfs)
		checker.indexed_layer = index->from.layer;
	r = check_folder(&checker, folder, 0);
	free(checker.index);
	table_cleanup(&checker.indexed);
	return r;
}
