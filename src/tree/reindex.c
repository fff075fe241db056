/*
 * New indexes for an archive that has modules which no installed index describes. depmod is shown
 * the modules that the merged tree has, whichever layer they are from, so all of them can be
 * loaded.
 */
#include "tree/reindex.h"

#include <fnmatch.h>
#include <stdio.h>

#include "deps/depmod.h"
#include "tree/merger.h"

static const char *const lists_of_builtins[] = { "modules.builtin", "modules.builtin.modinfo" };
static const char *const index_names[] = {
	"modules.dep",         "modules.dep.bin",           "modules.alias",
	"modules.alias.bin",   "modules.symbols",           "modules.symbols.bin",
	"modules.softdep",     "modules.weakdep",           "modules.devname",
	"modules.builtin.bin", "modules.builtin.alias.bin",
};

struct module_indexes {
	atomic_uint references;
	uint64_t digest;                           /* of all that depmod was shown */
	struct node *nodes[COUNT_OF(index_names)]; /* NULL for one that it has not written */
	struct arena arena;
};

/* A file for depmod. */
struct input {
	const char *path; /* below the folder of modules */
	const char *name; /* of the module, or NULL for a list of those that are built in */
	const struct dentry *file;
	int rank;
};

struct indexer {
	struct merger *merger;
	const char *folder_path;
	size_t prefix; /* the length of the folder's name in the archive, and a slash */
	ARRAY(struct input) inputs;
	struct arena arena;
	struct depmod depmod;

	/* While files are copied. */
	struct table packed; /* the inputs in one image's compressed segments, by their offsets */
	int fd;
};

static void indexer_cleanup(struct indexer *indexer)
{
	fd_cleanup(&indexer->fd);
	table_cleanup(&indexer->packed);
	depmod_cleanup(&indexer->depmod);
	free(indexer->inputs.items);
	arena_cleanup(&indexer->arena);
}

struct module_indexes *module_indexes_hold(struct module_indexes *indexes)
{
	if (indexes)
		atomic_fetch_add(&indexes->references, 1);
	return indexes;
}

void module_indexes_release(struct module_indexes *indexes)
{
	if (!indexes || atomic_fetch_sub(&indexes->references, 1) > 1)
		return;
	arena_cleanup(&indexes->arena);
	free(indexes);
}

DEFINE_AUTO(module_indexes, module_indexes_release)

/*
 * Decides among modules of one name. As for depmod, those in updates/ come first, and of them the
 * ones that were given by path. Then the later layer wins, and a need is just below its list.
 */
static int rank_of(const struct merger *merger, const struct dentry *dentry, const char *path)
{
	const struct provenance *from = &dentry->from;
	int layers = (int)merger->tree->stack->layers.count;
	int tier = (fnmatch("updates/*", path, 0) == 0) +
		   (fnmatch("updates/*", path, FNM_PATHNAME) == 0);

	return tier * 2 * (layers + 1) +
	       ((int)from->layer > layers ? 2 * (int)from->want_layer - 1 : 2 * (int)from->layer);
}

static int add_input(struct indexer *indexer, const struct dentry *dentry, bool is_module)
{
	struct merger *merger = indexer->merger;
	char path[NEWC_NAMESIZE_MAX], name[NAME_MAX + 1];
	struct input input = { 0 };

	if (!dentry_path(dentry, path) || !(input.file = rootfs_find_file(merger->fs, path)))
		return 0;
	if (!ko_is_indexable(path + indexer->prefix)) {
		diagnose_warning(merger->diagnostics, "module-not-indexed", path,
				 "%s: %s has a name that modprobe cannot take", dentry->from.label,
				 path);
		return 0;
	}
	ko_name(path, name);
	input.path = arena_string(&indexer->arena, path + indexer->prefix);
	input.name = is_module ? arena_string(&indexer->arena, name) : NULL;
	input.rank = rank_of(merger, dentry, path + indexer->prefix);
	return input.path && (input.name || !is_module) && array_push(&indexer->inputs, input) == 0
		       ? 0
		       : error_memory(merger->err);
}

/* depmod passes over the folders in which a kernel's build and source may lie. */
static int add_modules(struct indexer *indexer, struct dentry *folder, unsigned depth)
{
	int r = 0;

	rootfs_expand(indexer->merger->fs, folder);
	for (struct dentry *child = folder->inode->first; r == 0 && child; child = child->next) {
		if (!child->inode || strcmp(child->name, "build") == 0 ||
		    strcmp(child->name, "source") == 0)
			continue;
		if (dentry_is(child, S_IFDIR) && depth < NEWC_NAME_MAX / 2)
			r = add_modules(indexer, child, depth + 1);
		else if (ko_stem_length(child->name) > 0)
			r = add_input(indexer, child, true);
	}
	return r;
}

static int compare_inputs(const void *a, const void *b)
{
	const struct input *x = a, *y = b;

	return strcmp(x->name, y->name) ?: y->rank - x->rank ?: strcmp(x->path, y->path);
}

/* Keeps one module of each name, since depmod would choose among equals by chance. */
static int find_inputs(struct indexer *indexer, struct dentry *folder)
{
	int r = add_modules(indexer, folder, 0);
	struct input *inputs = indexer->inputs.items;
	size_t kept = 0;

	array_sort(&indexer->inputs, compare_inputs);
	for (size_t i = 0; i < indexer->inputs.count; i++)
		if (kept == 0 || strcmp(inputs[kept - 1].name, inputs[i].name) != 0)
			inputs[kept++] = inputs[i];
	indexer->inputs.count = kept;
	for (size_t i = 0; r == 0 && i < COUNT_OF(lists_of_builtins); i++) {
		const struct dentry *list =
			rootfs_child(indexer->merger->fs, folder, lists_of_builtins[i]);

		r = list ? add_input(indexer, list, false) : 0;
	}
	return r;
}

/* An image is known by its address, which the tree that has the earlier indexes keeps in use. */
static uint64_t digest_of(const struct indexer *indexer)
{
	uint64_t digest = 0;

	array_each(input, &indexer->inputs) {
		const struct node *node = input->file->inode->node;

		digest = node_digest(node, hash_string(input->path, digest));
		if (node->flags & NODE_IN_IMAGE)
			digest = hash_bytes(&(uintptr_t){ (uintptr_t)node->image },
					    sizeof(uintptr_t), digest);
	}
	return digest;
}

static int copy_piece(void *context, const char *bytes, size_t size)
{
	struct indexer *indexer = context;

	return depmod_write(&indexer->depmod, indexer->fd, bytes, size);
}

static int begin_copy(struct indexer *indexer, const struct input *input)
{
	fd_cleanup(&indexer->fd);
	indexer->fd = depmod_create(&indexer->depmod, input->path);
	return MIN(indexer->fd, 0);
}

/* Offsets start anew in each segment, so they alone do not tell. */
static bool is_data_of(const void *item, const void *key)
{
	const struct dentry *file = ((const struct input *)item)->file;
	const struct cpio_member *member = key;

	return member->packed && member->header.size == file->inode->node->size &&
	       (member->header.nlink > 1 || strcmp(path_name(member->name), file->name) == 0);
}

static int see_member(void *context, const struct cpio_member *member, struct error *err)
{
	struct indexer *indexer = context;
	const struct input *input =
		table_find(&indexer->packed, member->data_offset, is_data_of, member);

	return input ? begin_copy(indexer, input) ?: 1 : 0;
}

static int see_data(void *context, const char *bytes, size_t size, bool last, struct error *err)
{
	return copy_piece(context, bytes, size);
}

/* The compressed members of an image that is forwarded lie nowhere, so it is unpacked again. */
static int copy_packed(struct indexer *indexer, const struct image *image)
{
	static const struct cpio_visitor visitor = { .member = see_member, .data = see_data };
	struct cpio_input bytes = image_as_input(image);
	struct error *err = indexer->merger->err;

	table_cleanup(&indexer->packed);
	indexer->packed = (struct table){ 0 };
	array_each(input, &indexer->inputs) {
		const struct inode *inode = input->file->inode;

		if (inode->is_packed && inode->node->image == image &&
		    table_add(&indexer->packed, inode->node->offset, input) < 0)
			return error_memory(err);
	}
	return indexer->packed.count > 0 ? cpio_walk(&bytes, &visitor, indexer, err) : 0;
}

/* The file of this machine that is all of the input's data, or NULL. */
static const struct source_file *file_of(const struct input *input, struct node_image *room)
{
	struct range data = node_data(input->file->inode->node, room);

	return data.image == &room->file.image && data.offset == 0 ? &room->file.source : NULL;
}

static int show(struct indexer *indexer, const struct input *input)
{
	const struct inode *inode = input->file->inode;
	struct node_image room;
	const struct source_file *file = file_of(input, &room);
	int r;

	if (file)
		return depmod_link(&indexer->depmod, input->path, file->path);
	r = begin_copy(indexer, input);
	return r < 0 || inode->is_packed ? r
					 : range_read(node_data(inode->node, &room), copy_piece,
						      indexer, indexer->merger->err);
}

/* A module that was rebuilt while depmod read it explains any failure, and spoils any success. */
static int check_unchanged(const struct indexer *indexer)
{
	array_each(input, &indexer->inputs) {
		struct node_image room;
		const struct source_file *file = file_of(input, &room);
		AUTO_CLOSE int fd = file ? source_file_open(file, indexer->merger->err) : -1;

		if (file && fd < 0)
			return fd;
	}
	return 0;
}

static int run_depmod(struct indexer *indexer)
{
	struct merger *merger = indexer->merger;
	AUTO(array) string_array modules = { 0 };
	int r = depmod_open(&indexer->depmod, merger->err);

	array_each(input, &indexer->inputs) {
		if (r == 0)
			r = show(indexer, input);
		if (r == 0 && input->name && array_push(&modules, input->path) < 0)
			r = error_memory(merger->err);
	}
	array_each(layer, &merger->tree->stack->layers)
		if (r == 0 && layer_forwarded(layer))
			r = copy_packed(indexer, layer->initramfs->bytes);
	if (r < 0)
		return r;
	r = depmod_run(&indexer->depmod, &modules);
	return check_unchanged(indexer) ?: r;
}

static int make_indexes(struct indexer *indexer, uint64_t digest)
{
	AUTO(module_indexes) struct module_indexes *indexes = calloc(1, sizeof(*indexes));
	struct merger *merger = indexer->merger;
	int r;

	if (!indexes)
		return error_memory(merger->err);
	atomic_init(&indexes->references, 1);
	indexes->digest = digest;
	r = run_depmod(indexer);
	for (size_t i = 0; r >= 0 && i < COUNT_OF(index_names); i++) {
		AUTO(array) byte_array bytes = { 0 };

		r = depmod_read(&indexer->depmod, index_names[i], &bytes);
		if (r <= 0)
			continue;
		indexes->nodes[i] = node_generate(&indexes->arena, bytes.items, bytes.count,
						  merger->recipe->rules);
		if (!indexes->nodes[i])
			return error_memory(merger->err);
		indexes->nodes[i]->name = index_names[i];
	}
	if (r < 0)
		return r;
	module_indexes_release(merger->tree->module_indexes);
	merger->tree->module_indexes = TAKE(indexes);
	return 0;
}

/* Like an installed index, it gives way only to a line of a list that names it. */
static int place_index(const struct indexer *indexer, struct dentry *folder,
		       const struct node *node)
{
	struct merger *merger = indexer->merger;
	const struct dentry *existing = rootfs_child(merger->fs, folder, node->name);
	char path[NEWC_NAMESIZE_MAX];
	int r;

	if (existing && existing->from.layer != merger->fs->from.layer && existing->from.line > 0 &&
	    !existing->from.is_graft)
		return 0;
	if (snprintf(path, sizeof(path), "%s/%s", indexer->folder_path, node->name) >=
		    (int)sizeof(path) ||
	    recipe_excludes_whole(merger->recipe, path, false))
		return 0;
	r = existing ? merger_note_replacement(merger, existing) : 0;
	return r < 0 || rootfs_create(merger->fs, folder, node->name, node)
		       ? r
		       : error_memory(merger->err);
}

int merge_new_indexes(struct merger *merger, const struct needs *needs)
{
	char path[NEWC_NAMESIZE_MAX];
	AUTO(indexer) struct indexer indexer = { .merger = merger, .folder_path = path, .fd = -1 };
	struct dentry *folder = merger_find_modules(merger, needs, path);
	const struct tree *tree = merger->tree;
	uint64_t digest;
	int r;

	if (!folder)
		return 0;
	indexer.prefix = strlen(path) + (*path != '\0');
	r = find_inputs(&indexer, folder);
	digest = digest_of(&indexer);
	if (r == 0 && (!tree->module_indexes || tree->module_indexes->digest != digest))
		r = make_indexes(&indexer, digest);
	for (size_t i = 0; r == 0 && tree->module_indexes && i < COUNT_OF(index_names); i++)
		if (tree->module_indexes->nodes[i])
			r = place_index(&indexer, folder, tree->module_indexes->nodes[i]);
	return r;
}
