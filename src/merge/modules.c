/* The installed indexes are about to take the place of any others, and must serve all modules. */
#include <string.h>

#include "base/hash.h"
#include "merge/merger.h"

struct checker {
	struct merger *merger;
	const struct needs *needs;
	size_t prefix;          /* the length of the folder's name in the archive, and a slash */
	unsigned indexed_layer; /* the image whose own indexes are lost, or 0 */
	char *index;            /* a copy of its text, once a layer has proved to have modules */
	struct table indexed;   /* the paths in that, by their stems */
};

static void checker_cleanup(struct checker *checker)
{
	free(checker->index);
	table_cleanup(&checker->indexed);
}

/* The length of a module's name up to and with ".ko", or 0 if it is not a module's name. */
static size_t stem_length(const char *name)
{
	static const char *const endings[] = { ".ko", ".ko.gz", ".ko.xz", ".ko.zst" };
	size_t length = strlen(name);

	for (size_t i = 0; i < COUNT_OF(endings); i++) {
		size_t ending = strlen(endings[i]);

		if (length > ending && strcmp(name + length - ending, endings[i]) == 0)
			return length - ending + strlen(".ko");
	}
	return 0;
}

static uint64_t hash_stem(const char *path)
{
	return hash_bytes(path, stem_length(path), 0);
}

static bool has_same_stem(const void *a, const void *b)
{
	return stem_length(a) == stem_length(b) && memcmp(a, b, stem_length(a)) == 0;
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

		if (stem_length(path) > 0 && !indexed_path(checker, path) &&
		    table_add(&checker->indexed, hash_stem(path), path) < 0)
			return -ENOMEM;
	}
	return checker->index ? 0 : -ENOMEM;
}

/* Images often hold unpacked what is installed compressed. modprobe goes by the bytes. */
static int add_indexed_name(struct checker *checker, const struct dentry *module, const char *name)
{
	struct merger *merger = checker->merger;
	struct node *node;

	if (rootfs_child(merger->fs, module->parent, name))
		return 0;
	node = arena_new(&merger->fs->arena, struct node);
	if (!node)
		return error_memory(merger->err);
	*node = (struct node){ .name = "", .mode = S_IFLNK | ACCESSPERMS };
	node_set_mtime(node, 0, merger->rules);
	node_set_target(node, module->name);
	return rootfs_create(merger->fs, module->parent, name, node) ? 0
								     : error_memory(merger->err);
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
		return strlen(path_name(indexed)) > NAME_MAX
			       ? 0
			       : add_indexed_name(checker, module, path_name(indexed));
	if (module->from.layer == checker->indexed_layer)
		return error_set(checker->merger->err, -EEXIST,
				 "%s: has %s, which modprobe would no longer find, since the "
				 "indexes that %s brings lack it; "
				 "rebuild that image, or choose its modules with --kmoddir",
				 module->from.label, path, want->label);
	remarks_add(checker->merger->remarks,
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
		else if (dentry_is(child, S_IFREG) && stem_length(child->name) > 0 &&
			 child->from.layer != checker->merger->fs->from.layer)
			r = check_module(checker, child);
	}
	return r;
}

int merge_check_modules(struct merger *merger, const struct needs *needs)
{
	AUTO(checker) struct checker checker = { .merger = merger, .needs = needs };
	struct dentry *folder = &merger->fs->root, *index;
	char path[NEWC_NAMESIZE_MAX];

	if (rootfs_follow(merger->fs, &folder, needs->module_folder, strlen(needs->module_folder),
			  NULL) < 0 ||
	    !dentry_is(folder, S_IFDIR) || !dentry_path(folder, path))
		return 0;
	checker.prefix = strlen(path) + (*path != '\0');
	index = rootfs_child(merger->fs, folder, "modules.dep");
	if (index && index->from.layer > 0 &&
	    merger->tree->stack->layers.items[index->from.layer - 1].initramfs)
		checker.indexed_layer = index->from.layer;
	return check_folder(&checker, folder, 0);
}
