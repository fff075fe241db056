/*
 * A tar or a container image as a source. A tar is unpacked into names first, and only then shows
 * whether it is an image: its files are then the documents and layers of that, which are unpacked
 * in turn. An OCI layout that is a folder has the same files on the disk.
 */
#include "base/threads.h"
#include "source/kind.h"
#include "source/oci/digest.h"
#include "source/oci/manifest.h"
#include "source/tar/entries.h"

#define DOCKER_ID_LENGTH 64

struct blob {
	const char *path; /* as the layout's folder has it */
	struct file_image file;
};

struct tar {
	struct container container;
	item_array items; /* sorted by name */
	removal_array removals;
	struct arena nodes;

	/* Of a container image. */
	struct store files;         /* its documents and layers */
	ARRAY(struct blob *) blobs; /* those of them that are files in a folder */
};

static void tar_cleanup(struct container *container)
{
	struct tar *tar = (struct tar *)container;

	free(tar->items.items);
	free(tar->removals.items);
	arena_cleanup(&tar->nodes);
	store_cleanup(&tar->files);
	free(tar->blobs.items);
}

/*
 * A plain tar's name stays as it is spelt while that leads to the same place, since an earlier
 * source may have symlinks on its way.
 */
static const char *item_name(struct unpacker *unpacker, const struct tar_name *name)
{
	char room[PATH_MAX];
	const char *path;

	if (name->spelling &&
	    (!name->is_indirect ||
	     (!unpacker->is_image && tar_names_find(&unpacker->names, name->spelling) == name)))
		return name->spelling;
	path = tar_name_path(name, room);
	return path ? arena_string(&unpacker->container->arena, path) : NULL;
}

/* An image's implied folder is passed on only where nothing in it is, and so implies it again. */
static int add_item(struct tar *tar, struct unpacker *unpacker, struct tar_name *name)
{
	struct layer_item item = { .node = &name->node,
				   .passes = !unpacker->is_image || !name->spelling };

	if (name->is_gone || name->is_excluded ||
	    (!name->spelling && (!unpacker->is_image || name->has_items || !name->parent)))
		return 0;
	item.name = item_name(unpacker, name);
	if (!item.name)
		return error_memory(unpacker->err);
	if (!name->spelling) {
		node_adopt(&name->node, 0, unpacker->recipe->rules);
		if (unpacker_excludes(unpacker, item.name, true))
			return 0;
	}
	if (node_hides_console(&name->node, item.name, path_name(item.name) - item.name))
		return 0;
	if (name->node.size > NEWC_FILE_MAX)
		return error_set(unpacker->err, -EINVAL, "%s: " TAR_FILE_TOO_LARGE, item.name);
	for (struct tar_name *above = name->parent; above && !above->has_items;
	     above = above->parent)
		above->has_items = true;
	return array_push(&tar->items, item) < 0
		       ? error_memory(unpacker->err)
		       : container_check_limits(&tar->container, 0, unpacker->err);
}

static int compare_items(const void *a, const void *b)
{
	return strcmp(((const struct layer_item *)a)->name, ((const struct layer_item *)b)->name);
}

static int compare_removals(const void *a, const void *b)
{
	const struct removal *x = a, *y = b;

	return strcmp(x->name, y->name) ?: x->is_opaque - y->is_opaque;
}

static int list_removals(struct tar *tar, struct unpacker *unpacker)
{
	array_sort(&unpacker->removals, compare_removals);
	array_each(removal, &unpacker->removals) {
		const struct tar_name *own = tar_names_find(&unpacker->names, removal->name);

		if (tar->removals.count > 0 &&
		    compare_removals(array_last(&tar->removals), removal) == 0)
			continue;
		removal->follows = removal->is_opaque && !(own && own->spelling);
		if (array_push(&tar->removals, *removal) < 0)
			return error_memory(unpacker->err);
	}
	return 0;
}

static int list_items(struct tar *tar, struct unpacker *unpacker)
{
	struct tar_names *names = &unpacker->names;
	struct tar_name *root = arena_copy(&tar->nodes, &names->root, sizeof(*root));
	int r = root ? add_item(tar, unpacker, root) : error_memory(unpacker->err);

	array_each(name, &names->all)
		(*name)->is_gone |= (*name)->parent->is_gone;
	for (size_t i = names->all.count; r == 0 && i > 0; i--)
		r = add_item(tar, unpacker, names->all.items[i - 1]);
	array_sort(&tar->items, compare_items);
	return r < 0 ? r : list_removals(tar, unpacker);
}

/* A layer's digest is checked on another thread while it is unpacked. */
struct verdict {
	const struct oci_layer *layer;
	struct error err;
};

static void *check_digest(void *context)
{
	struct verdict *verdict = context;

	digest_check(verdict->layer->range, verdict->layer->digest, &verdict->err);
	return NULL;
}

/* A wrong digest says more than whatever the damage has done to the unpacking. */
static int add_checked(struct unpacker *unpacker, const struct oci_layer *layer,
		       struct tar_options options)
{
	struct verdict verdict = { .layer = layer };
	pthread_t thread;
	bool has_thread = thread_start(&thread, check_digest, &verdict) == 0;
	int r = unpacker_add(unpacker, layer->range, options);

	if (has_thread)
		pthread_join(thread, NULL);
	else
		check_digest(&verdict);
	if (verdict.err.code == 0)
		return r;
	error_cleanup(unpacker->err);
	*unpacker->err = verdict.err;
	return verdict.err.code;
}

/* For a compressed layer whose digest is that of the tar inside. */
static int add_checked_inside(struct unpacker *unpacker, const struct oci_layer *layer,
			      struct tar_options options)
{
	AUTO(digester) struct digester *digester = NULL;
	int r = digester_new(layer->digest, &digester, unpacker->err);

	options.tap = digester_add;
	options.context = digester;
	if (r == 0)
		r = unpacker_add(unpacker, layer->range, options);
	return r != 0 || unpacker->misses_excluded ? r : digester_finish(digester, unpacker->err);
}

static int add_layer(struct unpacker *unpacker, const struct oci_layer *layer)
{
	struct tar_options options = { .may_lack_end = true };
	char head[TAR_BLOCK];
	size_t size = MIN(sizeof(head), layer->range.size);
	int r = image_read(layer->range.image, head, size, layer->range.offset, unpacker->err);

	options.is_compressed = r == 0 && !sniff_is_tar(head, size) && codec_detect(head, size);
	if (r == 0)
		r = (options.is_compressed && layer->is_of_unpacked
			     ? add_checked_inside
			     : add_checked)(unpacker, layer, options);
	return r < 0 ? error_context(unpacker->err, r, "%s", layer->name) : 0;
}

/* Unpacks the layers or, given none, the container itself. */
static int unpack_once(struct tar *tar, struct unpacker *unpacker, const struct oci_layers *layers,
		       struct error *err)
{
	const struct container *container = &tar->container;
	const struct image *tars = layers ? &tar->files.data.image : container->whole;
	struct tar_options plain = { .is_compressed = container->format == FORMAT_COMPRESSED_TAR };
	int r = unpacker_begin(unpacker, tars, &tar->nodes, err);

	if (r == 0 && !layers)
		r = unpacker_add(unpacker, (struct range){ .image = tars, .size = tars->size },
				 plain);
	for (size_t i = 0; r == 0 && layers && i < layers->list.count; i++)
		r = unpacker->misses_excluded ? 0 : add_layer(unpacker, &layers->list.items[i]);
	return r < 0 ? r : storer_finish(&unpacker->storer, err);
}

static int unpack_again(struct tar *tar, struct unpacker *unpacker, const struct oci_layers *layers)
{
	struct error *err = unpacker->err;

	unpacker_cleanup(unpacker);
	*unpacker = (struct unpacker){ .container = &tar->container,
				       .recipe = unpacker->recipe,
				       .is_image = unpacker->is_image,
				       .stores_excluded = true };
	store_cleanup(&tar->container.store);
	tar->container.store = (struct store){ 0 };
	return unpack_once(tar, unpacker, layers, err);
}

/* Excluded files take no room, unless a hard link turns out to need one: then it starts again. */
static int unpack(struct tar *tar, struct unpacker *unpacker, const struct oci_layers *layers,
		  struct error *err)
{
	int r = unpack_once(tar, unpacker, layers, err);

	return r == 0 && unpacker->misses_excluded ? unpack_again(tar, unpacker, layers) : r;
}

static int read_image(struct tar *tar, const struct oci_files *files, const struct recipe *recipe,
		      struct error *err)
{
	struct container *container = &tar->container;
	AUTO(oci_layers) struct oci_layers layers = { 0 };
	AUTO(unpacker)
	struct unpacker unpacker = { .container = container, .recipe = recipe, .is_image = true };
	int r = oci_find_layers(files, container->key.choice, &container->diagnostics, &layers,
				err);

	container->is_container_image = true;
	if (r == 0)
		r = unpack(tar, &unpacker, &layers, err);
	return r < 0 ? r : list_items(tar, &unpacker);
}

/* The files of an image that is a tar. */
struct inner_files {
	struct tar_names *names;
	const struct store *store;
};

/* docker save gives a layer that it has written before as a symlink to that. */
static int find_in_tar(void *context, const char *name, struct range *range, struct error *err)
{
	const struct inner_files *files = context;
	const struct tar_name *file = tar_names_follow(files->names, name);

	if (!file || !S_ISREG(file->node.mode) || file->lacks_data)
		return 0;
	*range = (struct range){ .image = &files->store->data.image,
				 .offset = file->node.offset,
				 .size = file->node.size };
	return 1;
}

/* Any of several signs will do, so that an image that has lost a file is not shipped as a tree. */
static int is_image(struct tar_names *names, const struct oci_files *files, struct error *err)
{
	const struct tar_name *manifest = tar_names_find(names, DOCKER_MANIFEST);

	if (tar_names_find(names, OCI_MARKER) ||
	    (tar_names_find(names, OCI_INDEX) && tar_names_find(names, OCI_BLOBS)))
		return 1;
	if (manifest || tar_names_find(names, "repositories"))
		for (const struct tar_name *child = names->root.first; child; child = child->next)
			if (strlen(child->leaf) == DOCKER_ID_LENGTH &&
			    tar_names_child(names, child, "layer.tar"))
				return manifest ? 1
						: error_set(err, -EBADMSG,
							    "is from docker save, but has no "
							    "manifest.json; load it, and save it "
							    "again");
	return manifest ? oci_has_docker_manifest(files, err) : 0;
}

static bool lacks_data(const struct tar_names *names)
{
	array_each(name, &names->all)
		if ((*name)->lacks_data)
			return true;
	return false;
}

static int read_tar(struct container *container, const struct file_image *open,
		    const struct recipe *recipe, struct error *err)
{
	struct tar *tar = (struct tar *)container;
	AUTO(unpacker) struct unpacker unpacker = { .container = container, .recipe = recipe };
	struct inner_files inner = { .names = &unpacker.names, .store = &container->store };
	struct oci_files files = { .find = find_in_tar, .context = &inner };
	int r = unpack(tar, &unpacker, NULL, err);

	if (r == 0)
		r = is_image(&unpacker.names, &files, err);
	if (r <= 0)
		return r < 0 ? r : list_items(tar, &unpacker);
	/* --exclude is about the image's own files. */
	r = lacks_data(&unpacker.names) ? unpack_again(tar, &unpacker, NULL) : 0;
	tar->files = container->store;
	container->store = (struct store){ 0 };
	inner.store = &tar->files;
	return r < 0 ? r : read_image(tar, &files, recipe, err);
}

static int find_in_folder(void *context, const char *name, struct range *range, struct error *err)
{
	struct tar *tar = context;
	struct arena *arena = &tar->container.arena;
	AUTO_FREE char *path = path_join(tar->container.key.folder, name);
	struct blob *blob = arena_new(arena, struct blob);
	struct source_file file = { .fd = -1 };
	char real[PATH_MAX];
	struct stat st;

	if (strcmp(name, DOCKER_MANIFEST) == 0)
		return 0;
	if (!path || !blob)
		return error_memory(err);
	if (!realpath(path, real) || stat(real, &st) < 0)
		return errno == ENOENT ? 0 : error_errno(err, "%s", name);
	if (!S_ISREG(st.st_mode))
		return 0;
	file.path = arena_string(arena, real);
	file.stamp = stamp_of(&st);
	*blob = (struct blob){ .path = arena_string(arena, path), .file = file_image_of(&file) };
	*range = (struct range){ .image = &tar->files.data.image, .size = st.st_size };
	if (!file.path || !blob->path || array_push(&tar->blobs, blob) < 0)
		return error_memory(err);
	return store_add_image(&tar->files, &blob->file.image, &range->offset, err) ?: 1;
}

static int read_layout(struct container *container, const struct file_image *open,
		       const struct recipe *recipe, struct error *err)
{
	return read_image((struct tar *)container,
			  &(struct oci_files){ .find = find_in_folder, .context = container },
			  recipe, err);
}

/* The container may be that of an earlier load, and is good only while each blob is the same. */
static int track_blobs(struct loader *loader, const struct tar *tar)
{
	struct tracked *tracked = &loader->stack->tracked;

	array_each(blob, &tar->blobs) {
		size_t index = tracked->list.count;
		const char *canonical;
		struct node node;
		struct stat st;
		int r = tracked_follow(tracked, (*blob)->path, &canonical, &st, loader->err);

		if (r == 0)
			r = tracked_describe_file(tracked, canonical, &st, loader->recipe->rules,
						  &node, loader->err);
		if (r < 0)
			return r;
		if (!stamp_equal(&node.stamp, &(*blob)->file.source.stamp))
			return error_changed(loader->err, canonical);
		tracked->list.items[index].roles = 1U << ROLE_BLOB;
	}
	return 0;
}

int tar_load(struct loader *loader, struct found *found, struct layer *layer)
{
	struct container_kind kind = { .size = sizeof(struct tar),
				       .read = found->format == FORMAT_LAYOUT ? read_layout
									      : read_tar,
				       .cleanup = tar_cleanup };
	int r = loader_need_container(loader, found, layer, &kind);
	const struct tar *tar = (const struct tar *)layer->container;

	if (r != 0)
		return r;
	layer->removals = &tar->removals;
	array_each(item, &tar->items)
		if (array_push(&layer->items, *item) < 0)
			return error_memory(loader->err);
	return track_blobs(loader, tar);
}
