#include "tree/system.h"

#include "base/text.h"
#include "base/threads.h"
#include "tree/read.h"

/* The largest ld.so.cache, or list of musl's folders, that is read. */
#define TABLE_SIZE_MAX (4 * MIB)

/*
 * A forwarded image is only indexed, so its compressed files are examined in a tree of that image
 * alone. That is made once, and then serves every generation and host of a mount.
 */
static struct initramfs *image_of(const struct tree *tree, const struct dentry *file)
{
	return (struct initramfs *)tree->stack->layers.items[file->from.layer - 1].initramfs;
}

/* The caller holds the image's lock. Sets *inode to NULL if the kernel would drop that member. */
static int find_member(const struct tree_system *self, struct initramfs *image,
		       const struct dentry *file, const struct inode **inode, struct error *err)
{
	const struct dentry *member;

	if (!image->tree) {
		struct cpio_input input = image_as_input(image->bytes);
		AUTO(tree) struct tree *tree = tree_new();
		int r;

		if (!tree)
			return error_memory(err);
		tree->reading.examines_modules = self->examines_modules;
		r = tree_read(tree, &input, false, NULL, err);
		if (r < 0)
			return error_context(err, r, "%s", file->from.label);
		image->tree = TAKE(tree);
		image->free_tree = tree_free;
	}
	member = rootfs_find_file(&image->tree->fs, file->inode->member_name);
	*inode = member ? member->inode : NULL;
	return 0;
}

static bool is_read(const struct tree *tree)
{
	return tree->reading.input.read != NULL;
}

static int examine(struct tree_system *self, const struct dentry *file, struct binary *binary)
{
	struct error *err = self->sources.system.err;
	const struct inode *inode = file->inode;
	struct node_image room;
	struct range data;

	if (is_read(self->tree))
		return tree_file_examine(self->tree, inode, !self->skips_libraries, binary, err);
	binary->label = file->from.label;
	binary->layer = file->from.layer;
	if (inode->is_packed) {
		struct initramfs *image = image_of(self->tree, file);

		LOCKED(&image->lock);
		binary->program.is_unknown = true;
		return find_member(self, image, file, &inode, err)
			       ?: inode ? tree_file_examine(image->tree, inode, true, binary, err)
					: 0;
	}
	data = node_data(inode->node, &room);
	return data.image == &room.file.image
		       ? binary_read(&room.file.source, &self->arena, binary, err)
		       : binary_read_range(data, &self->arena, binary, err);
}

static const char *keep_path(struct tree_system *self, const struct dentry *file)
{
	char path[1 + NEWC_NAMESIZE_MAX] = "/";

	dentry_path(file, path + 1);
	return arena_string(&self->arena, path);
}

static int find(struct system *system, const char *path, const struct binary **result)
{
	struct tree_system *self = (struct tree_system *)system;
	struct rootfs *fs = &self->tree->fs;
	const struct dentry *file = rootfs_find_file(fs, path), *shown;
	struct binary *binary;
	int r;

	if (rootfs_is_overwhelmed(fs))
		return error_set(system->err, -E2BIG, ROOTFS_OVERWHELMED);
	*result = file ? table_find(&self->binaries, (uintptr_t)file->inode, NULL, NULL) : NULL;
	if (!file || *result)
		return 0;
	shown = self->lacks_proc ? rootfs_find_file(fs, PROC_SELF_EXE) : file;
	*result = binary = arena_new(&self->arena, struct binary);
	if (!binary || table_add(&self->binaries, (uintptr_t)file->inode, binary) < 0 ||
	    (shown && !(binary->path = keep_path(self, shown))))
		return error_memory(system->err);
	r = examine(self, file, binary);
	binary->is_executable = mode_is_executable(file->inode->node->mode);
	return r;
}

static int read_whole(struct tree_system *self, const struct dentry *file, byte_array *bytes)
{
	struct error *err = self->sources.system.err;
	const struct inode *inode = file->inode;
	size_t size = inode->node->size;
	struct node_image room;
	struct range data;

	if (is_read(self->tree))
		return tree_file_read(self->tree, inode, size, bytes, err);
	if (inode->is_packed) {
		struct initramfs *image = image_of(self->tree, file);

		LOCKED(&image->lock);
		return find_member(self, image, file, &inode, err)
			       ?: inode ? tree_file_read(image->tree, inode, size, bytes, err)
					: 0;
	}
	if (array_reserve(bytes, size + 1) < 0)
		return error_memory(err);
	bytes->count = size;
	data = node_data(inode->node, &room);
	return image_read(data.image, bytes->items, size, data.offset, err);
}

/* Sets *text to NULL if there is no such file, or if it is too large to be a table. */
static int read_table(struct tree_system *self, const char *path, const char **text, size_t *size)
{
	const struct dentry *file = rootfs_find_file(&self->tree->fs, path);
	AUTO(array) byte_array bytes = { 0 };
	char *kept;
	int r;

	*size = file ? file->inode->node->size : 0;
	*text = file ? table_find(&self->texts, (uintptr_t)file->inode, NULL, NULL) : NULL;
	if (!file || *text || *size > TABLE_SIZE_MAX)
		return 0;
	r = read_whole(self, file, &bytes);
	if (r < 0 || bytes.count < *size)
		return r;
	*text = kept = arena_copy(&self->arena, bytes.items, bytes.count);
	return kept && table_add(&self->texts, (uintptr_t)file->inode, kept) == 0
		       ? 0
		       : error_memory(self->sources.system.err);
}

static int read_text(struct system *system, const char *path, const char **text)
{
	return read_table((struct tree_system *)system, path, text, &(size_t){ 0 });
}

static int configured(struct system *system, const char *name, size_t index, char path[PATH_MAX])
{
	struct tree_system *self = (struct tree_system *)system;

	if (!self->cache.is_read) {
		const char *bytes;
		size_t size;
		int r = read_table(self, LD_CACHE_PATH, &bytes, &size);

		if (r < 0 || ld_cache_read(&self->cache, bytes, size) < 0)
			return r ?: error_memory(system->err);
	}
	return ld_cache_find(&self->cache, name, index, path);
}

static int read_modinfo(struct tree_system *self, const struct dentry *file, struct modinfo *info)
{
	struct error *err = self->sources.system.err;
	const struct inode *inode = file->inode;
	AUTO(array) byte_array bytes = { 0 };
	struct node_image room;
	int r;

	if (inode->is_packed) {
		struct initramfs *image = image_of(self->tree, file);

		LOCKED(&image->lock);
		return find_member(self, image, file, &inode, err)
			       ?: inode ? tree_file_modinfo(image->tree, inode, info, err)
					: 0;
	}
	if (node_data(inode->node, &room).image == &room.file.image)
		return modinfo_read_file(&room.file.source, &self->arena, info, err);
	if (inode->node->size > ELF_HELD_MAX)
		return 0;
	r = read_whole(self, file, &bytes);
	return r < 0 ? r
		     : modinfo_read(
			       &(struct elf_input){ .bytes = bytes.items, .size = bytes.count },
			       ELF_HELD_MAX, &self->arena, info, err);
}

/* A test suite may well hold a damaged module, which is then only a file. */
static int modinfo(struct sources *sources, const char *path, struct modinfo *info)
{
	struct tree_system *self = (struct tree_system *)sources;
	const struct dentry *file = rootfs_find_file(&self->tree->fs, path);
	int r;

	*info = (struct modinfo){ 0 };
	r = file ? read_modinfo(self, file, info) : 0;
	if (r != -EBADMSG)
		return r;
	error_cleanup(sources->system.err);
	return 0;
}

static uint64_t version(struct sources *sources, const char *path)
{
	const struct dentry *file =
		rootfs_find_file(&((struct tree_system *)sources)->tree->fs, path);
	const struct node *node = file ? file->inode->node : NULL;
	char canonical[NEWC_NAMESIZE_MAX];

	if (!file)
		return 0;
	dentry_path(file, canonical);
	return hash_string(canonical,
			   node_digest(node, file->from.layer + (node->flags & NODE_IN_IMAGE
									 ? (uintptr_t)node->image
									 : 0))) |
	       1;
}

struct lister {
	struct tree_system *self;
	char path[2 + NEWC_NAMESIZE_MAX + NAME_MAX];
};

/* `end` is where the folder's path ends in the lister's. */
static int list_node(struct lister *lister, char *end, const char *name, const struct node *node)
{
	const char *kept;

	if (!(S_ISREG(node->mode) && (mode_is_executable(node->mode) || strstr(name, ".ko"))) &&
	    !((S_ISREG(node->mode) || S_ISLNK(node->mode)) && is_library_name(name)))
		return 0;
	stpcpy(stpcpy(end, "/"), name);
	kept = arena_string(&lister->self->arena, lister->path);
	return kept ? array_push(&lister->self->paths, kept) : -ENOMEM;
}

/* Takes a dentry or else a graft, whose names get no dentries, since they may be a million. */
static int list_folder(struct lister *lister, char *end, struct dentry *dentry,
		       const struct folder *graft)
{
	const struct inode *folder = dentry ? dentry->inode : NULL;
	int r = 0;

	*end = '\0';
	/* The examples there are not meant to run as they are. */
	if (end > lister->path + NEWC_NAME_MAX || strcmp(lister->path, "/usr/share/doc") == 0)
		return 0;
	if (folder && folder->lower)
		rootfs_expand(&lister->self->tree->fs, dentry);
	graft = folder ? folder->graft : graft;
	for (struct dentry *child = folder ? folder->first : NULL; r == 0 && child;
	     child = child->next)
		if (dentry_is(child, S_IFDIR))
			r = list_folder(lister, stpcpy(stpcpy(end, "/"), child->name), child, NULL);
		else if (child->inode)
			r = list_node(lister, end, child->name, child->inode->node);
	for (size_t i = 0; r == 0 && graft && i < graft->contents->count; i++) {
		const struct node *node = &graft->contents->nodes[i];
		const struct folder *below = NULL;

		if (folder && rootfs_find(&lister->self->tree->fs, folder, node->name))
			continue;
		if (S_ISDIR(node->mode))
			folder_node(graft, i, &below);
		r = below ? list_folder(lister, stpcpy(stpcpy(end, "/"), node->name), NULL, below)
			  : list_node(lister, end, node->name, node);
	}
	return r;
}

static int list(struct sources *sources, const string_array **paths)
{
	struct tree_system *self = (struct tree_system *)sources;

	struct lister lister = { .self = self };

	*paths = &self->paths;
	if (self->is_listed)
		return 0;
	self->paths.count = 0;
	if (list_folder(&lister, lister.path, &self->tree->fs.root, NULL) < 0)
		return error_memory(sources->system.err);
	array_sort(&self->paths, text_compare);
	self->is_listed = true;
	return 0;
}

struct tree_system tree_system_of(struct tree *tree, struct error *err)
{
	static const struct system_operations operations = { .find = find,
							     .read_text = read_text,
							     .configured = configured };

	return (struct tree_system){
		.sources = { .system = { .operations = &operations,
					 .command_path = STANDARD_COMMAND_PATH,
					 .err = err },
			     .version = version,
			     .list = list,
			     .modinfo = modinfo },
		.tree = tree,
	};
}

void tree_system_cleanup(struct tree_system *self)
{
	table_cleanup(&self->binaries);
	table_cleanup(&self->texts);
	ld_cache_cleanup(&self->cache);
	free(self->paths.items);
	arena_cleanup(&self->arena);
}
