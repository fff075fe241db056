/* Finds out what each source is, and has the loader of that kind make a layer of it. */
#include "base/io.h"
#include "base/text.h"
#include "source/guest/guest.h"
#include "source/oci/manifest.h"

static load_fn *const loaders[] = {
	[FORMAT_FOLDER] = folder_load,      [FORMAT_LAYOUT] = tar_load,
	[FORMAT_LIST] = list_load,          [FORMAT_INITRAMFS] = initramfs_load,
	[FORMAT_UKI] = initramfs_load,      [FORMAT_TAR] = tar_load,
	[FORMAT_COMPRESSED_TAR] = tar_load,
};

static void found_cleanup(struct found *found)
{
	remote_free(found->remote);
}

/* Whether `path` is a mounted archive. If that cannot be told, it is read as any other file. */
static bool find_mounted(const char *path, struct found *found)
{
	AUTO(error) struct error ignored = { 0 };

	if (remote_open(path, &found->remote, &ignored) < 0 || !found->remote)
		return false;
	found->file = file_image_of(&found->remote->archive);
	found->bytes = remote_image(found->remote);
	return true;
}

static int describe_file(struct loader *loader, struct found *found)
{
	struct node node;
	int r = tracked_describe_file(&loader->stack->tracked, found->location, &found->st,
				      loader->recipe->rules, &node, loader->err);

	if (r < 0)
		return r;
	found->file = file_image_of(
		&(struct source_file){ .path = found->location, .stamp = node.stamp, .fd = -1 });
	found->bytes = &found->file.image;
	return 0;
}

static bool has_file(const char *folder, const char *name)
{
	char path[PATH_MAX];

	return snprintf(path, sizeof(path), "%s/%s", folder, name) < PATH_MAX &&
	       access(path, F_OK) == 0;
}

/* Two other forms of an image would be packed as the blobs that they are. */
static int refuse_other_image(const char *folder, struct error *err)
{
	AUTO_FREE char *path =
		has_file(folder, DOCKER_MANIFEST) ? path_join(folder, "version") : NULL;
	AUTO(array) byte_array version = { 0 };
	struct stat st;

	if (path && has_file(folder, "repositories"))
		return error_set(err, -EMEDIUMTYPE,
				 "%s: is an unpacked tar of docker save; give the tar itself",
				 folder);
	if (path && stat(path, &st) == 0 && S_ISREG(st.st_mode) && st.st_size < NAME_MAX &&
	    io_read_file(path, &version) == 0 &&
	    text_starts_with(version.items, "Directory Transport"))
		return error_set(
			err, -EMEDIUMTYPE,
			"%s: is an image in the dir: form of skopeo; copy it to an oci: one",
			folder);
	return 0;
}

/* A folder that is an OCI layout is found as its index. The marker is tracked, and not read. */
static int find_in_folder(struct loader *loader, struct found *found)
{
	AUTO_FREE char *marker = path_join(found->location, OCI_MARKER);
	AUTO_FREE char *index = path_join(found->location, OCI_INDEX);
	struct tracked *tracked = &loader->stack->tracked;
	const char *const paths[] = { marker, index };
	bool has_marker = has_file(found->location, OCI_MARKER);

	if (!marker || !index)
		return error_memory(loader->err);
	if (!has_marker &&
	    !(has_file(found->location, OCI_INDEX) && has_file(found->location, OCI_BLOBS)))
		return refuse_other_image(found->location, loader->err);
	found->format = FORMAT_LAYOUT;
	found->key.folder = found->location;
	for (size_t i = !has_marker; i < COUNT_OF(paths); i++) {
		size_t at = tracked->list.count;
		int r = tracked_follow(tracked, paths[i], &found->location, &found->st,
				       loader->err);

		if (r < 0)
			return r;
		tracked->list.items[at].roles = 1U << ROLE_BLOB;
	}
	return S_ISREG(found->st.st_mode)
		       ? describe_file(loader, found)
		       : error_set(loader->err, -EINVAL, "%s: is not a regular file", index);
}

static int find_by_path(struct loader *loader, const struct source *source, struct found *found)
{
	struct tracked *tracked = &loader->stack->tracked;
	const char *path = source->path;
	size_t index = tracked->list.count;
	int r = tracked_follow(tracked, path, &found->location, &found->st, loader->err);

	if (r == 0 && S_ISDIR(found->st.st_mode))
		return find_in_folder(loader, found);
	if (r == 0 && tracked->list.items[index].is_redirected)
		path = found->location;
	/* Under sudo, only the user behind it may look into that user's mount. */
	if ((r == 0 || r == -EACCES) && find_mounted(path, found)) {
		tracked->is_incomplete |= r < 0;
		error_cleanup(loader->err);
		return 0;
	}
	if (r == -ENOENT &&
	    (text_starts_with(source->label, "oci") || text_starts_with(source->label, "docker")) &&
	    strchr(source->label, ':'))
		return error_set(loader->err, r,
				 "%s: does not exist; give an image as a path, with no transport "
				 "of skopeo before it",
				 source->label);
	if (r == -EIO)
		return remote_explain_failure(path, r, loader->err);
	if (r < 0)
		return r;
	if (!S_ISREG(found->st.st_mode))
		return error_set(loader->err, -EINVAL,
				 "%s: is not a directory, a list or an initramfs", source->label);
	return describe_file(loader, found);
}

static int find(struct loader *loader, const struct source *source, struct found *found)
{
	if (source->path)
		return find_by_path(loader, source, found);
	found->text = memory_image_of(source->text.items, source->text.count);
	found->bytes = &found->text.image;
	if (source->spool) {
		found->file = source->spool->file;
		found->file.source.path = source->label;
		found->bytes = &found->file.image;
	}
	return 0;
}

static uint64_t hash_of(const struct source_file *file)
{
	return hash_string(file->path, hash_bytes(&file->stamp, sizeof(file->stamp), 0));
}

static bool is_container_of(const void *item, const void *key)
{
	const struct container *container = item;
	const struct found *found = key;
	const struct container_key *a = &container->key, *b = &found->key;

	return stamp_equal(&container->file.source.stamp, &found->file.source.stamp) &&
	       strcmp(container->file.source.path, found->file.source.path) == 0 &&
	       strcmp(a->choice ?: "", b->choice ?: "") == 0 &&
	       strcmp(a->folder ?: "", b->folder ?: "") == 0 &&
	       memcmp(&a->owner, &b->owner, sizeof(a->owner)) == 0 && a->flattens == b->flattens;
}

static struct container *container_in(const struct stack *stack, const struct found *found)
{
	return stack && found->file.source.path
		       ? table_find(&stack->containers_by_stamp, hash_of(&found->file.source),
				    is_container_of, found)
		       : NULL;
}

static int identify(struct loader *loader, struct found *found, struct layer *layer)
{
	const struct rules *rules = loader->recipe->rules;

	found->key.choice = layer->source->choice;
	found->key.flattens = rules->flattens;
	if (rules->owner.rule == OWNER_FIXED)
		found->key.owner = rules->owner;
	layer->container =
		container_in(loader->stack, found) ?: container_in(loader->previous, found);
	if (!layer->container)
		return found->bytes && !found->key.folder ? image_sniff(found->bytes, layer->label,
									&found->format, loader->err)
							  : 0;
	atomic_fetch_add(&layer->container->references, 1);
	found->format = layer->container->format;
	return 0;
}

static void layer_cleanup(struct layer *layer)
{
	free(layer->items.items);
	container_release(layer->container);
}

/* The layers that a list names come before its own, so that is added last. */
static int loader_add(struct loader *loader, const struct source *source)
{
	AUTO(found) struct found found = { .format = FORMAT_FOLDER };
	AUTO(layer) struct layer layer = { .label = source->label, .source = source };
	struct stack *stack = loader->stack;
	int r = find(loader, source, &found);

	layer.identity = source->path ? found.file.source.stamp : source->identity;
	if (r == 0)
		r = identify(loader, &found, &layer);
	if (r == 0)
		r = loaders[found.format](loader, &found, &layer);
	if (r != 0)
		return r;
	if (source->choice && !(layer.container && layer.container->is_container_image))
		return error_set(loader->err, -ENOENT,
				 "%s: does not exist, and what is before :%s is no container image",
				 source->label, source->choice);
	if (array_reserve(&stack->layers, 1) < 0 ||
	    (layer.container && !container_in(stack, &found) &&
	     table_add(&stack->containers_by_stamp, hash_of(&found.file.source), layer.container) <
		     0))
		return error_memory(loader->err);
	stack->layers.items[stack->layers.count++] = layer;
	layer = (struct layer){ 0 };
	return 0;
}

/* What belongs to the owner of a child of --each becomes root's, as the caller's own files do. */
static int add_child(const struct loader *outer, const struct source *child)
{
	struct loader loader = *outer;
	struct recipe recipe = *outer->recipe;
	struct rules rules = *recipe.rules;
	struct resolved real;
	struct stat st;

	/* Whatever keeps it from being looked at here is told when it is loaded. */
	if (rules.owner.rule == OWNER_MAPPED &&
	    resolve_path(child->path, loader.stack->tracked.inherited, &real) == 0 &&
	    stat(real.path, &st) == 0 && st.st_uid != 0) {
		rules.owner.child_uid = st.st_uid;
		rules.owner.child_gid = st.st_gid;
	}
	recipe.rules = &rules;
	recipe.host = path_name(child->path);
	loader.recipe = &recipe;
	return loader_add(&loader, child);
}

static int find_place(struct loader *loader, const char *option, const char *given,
		      const char **canonical)
{
	AUTO_FREE char *path = given ? path_absolute(loader->recipe->cwd, given) : NULL;
	struct stat st;
	int r;

	if (!given)
		return 0;
	r = path ? tracked_follow(&loader->stack->tracked, path, canonical, &st, loader->err)
		 : error_memory(loader->err);
	if (r == 0 && !S_ISDIR(st.st_mode))
		r = error_set(loader->err, -ENOTDIR, "%s: is not a directory", given);
	return r < 0 ? error_context(loader->err, r, "%s", option) : 0;
}

/* Takes over what comes before the first source: the layers of `common`, and the wants. */
static int begin_stack(struct loader *loader, const struct stack *common)
{
	const struct rules *rules = loader->recipe->rules;
	struct stack *stack = loader->stack;
	int r = find_place(loader, "--sysroot", rules->sysroot, &stack->places.sysroot);

	if (r == 0)
		r = find_place(loader, "--kmoddir", rules->kmoddir, &stack->places.kmoddir);
	array_each(want, common ? &common->wants : &rules->wants)
		if (r == 0)
			r = stack_add_want(stack, loader->recipe, *want, loader->err);
	stack->common = common;
	for (size_t i = 0; r == 0 && common && i < common->layers.count; i++)
		if (array_push(&stack->layers, common->layers.items[i]) < 0)
			return error_memory(loader->err);
	return r;
}

int stack_load(struct loader *loader, const struct stack *common, const struct source *last)
{
	const struct recipe *recipe = loader->recipe;
	struct tracked *tracked = &loader->stack->tracked;
	int r;

	loader->add = loader_add;
	tracked->inherited = recipe->is_live ? &recipe->inherited : NULL;
	r = begin_stack(loader, common);
	if (r == 0 && !common && recipe->rules->is_guest)
		r = guest_add_layer(loader);
	for (size_t i = 0; r == 0 && !common && i < recipe->sources.count; i++)
		r = loader_add(loader, &recipe->sources.items[i]);
	if (r == 0 && last)
		r = add_child(loader, last);
	if (r == 0 && recipe->rules->is_guest)
		r = guest_want_modprobe(loader);
	if (r == 0 && recipe->is_live && recipe->twins.folder &&
	    tracked_add_folder(tracked, recipe->twins.folder) < 0)
		return error_memory(loader->err);
	return r;
}
