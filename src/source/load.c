/* Finds out what each source is, and has the loader of that kind make a layer of it. */
#include <string.h>

#include "source/kind.h"

static load_fn *const loaders[] = {
	[FORMAT_FOLDER] = folder_load,
	[FORMAT_LIST] = list_load,
	[FORMAT_INITRAMFS] = initramfs_load,
	[FORMAT_UKI] = initramfs_load,
	[FORMAT_TAR] = tar_load,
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

static int find_by_path(struct loader *loader, const struct source *source, struct found *found)
{
	struct tracked *tracked = &loader->stack->tracked;
	const char *path = source->path;
	size_t index = tracked->list.count;
	struct node node;
	int r = tracked_follow(tracked, path, &found->location, &found->st, loader->err);

	if (r == 0 && S_ISDIR(found->st.st_mode))
		return 0;
	if (r == 0 && tracked->list.items[index].is_redirected)
		path = found->location;
	/* Under sudo, only the user behind it may look into that user's mount. */
	if ((r == 0 || r == -EACCES) && find_mounted(path, found)) {
		tracked->is_incomplete |= r < 0;
		error_cleanup(loader->err);
		return 0;
	}
	if (r == -EIO)
		return remote_explain_failure(path, r, loader->err);
	if (r < 0)
		return r;
	if (!S_ISREG(found->st.st_mode))
		return error_set(loader->err, -EINVAL,
				 "%s: is not a directory, a list or an initramfs", source->label);
	r = tracked_describe_file(tracked, found->location, &found->st, loader->recipe->rules,
				  &node, loader->err);
	if (r < 0)
		return r;
	found->file = file_image_of(
		&(struct source_file){ .path = found->location, .stamp = node.stamp, .fd = -1 });
	found->bytes = &found->file.image;
	return 0;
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
	const struct source_file *a = &((const struct container *)item)->file.source, *b = key;

	return stamp_equal(&a->stamp, &b->stamp) && strcmp(a->path, b->path) == 0;
}

static struct container *container_in(const struct stack *stack, const struct source_file *file)
{
	return stack && file->path ? table_find(&stack->containers_by_stamp, hash_of(file),
						is_container_of, file)
				   : NULL;
}

static int identify(struct loader *loader, struct found *found, struct layer *layer)
{
	const struct source_file *file = &found->file.source;

	found->format = FORMAT_FOLDER;
	layer->container =
		container_in(loader->stack, file) ?: container_in(loader->previous, file);
	if (!layer->container)
		return found->bytes ? image_sniff(found->bytes, layer->label, &found->format,
						  loader->err)
				    : 0;
	atomic_fetch_add(&layer->container->references, 1);
	found->format = layer->container->format;
	return 0;
}

static int add_layer(struct loader *loader, const struct source *source)
{
	AUTO(found) struct found found = { 0 };
	const struct source_file *file;
	struct layer *layer;
	int r = find(loader, source, &found);

	if (r < 0)
		return r;
	if (array_push(&loader->stack->layers, ((struct layer){ .label = source->label })) < 0)
		return error_memory(loader->err);
	layer = array_last(&loader->stack->layers);
	layer->identity = source->path ? found.file.source.stamp : source->identity;
	r = identify(loader, &found, layer);
	if (r == 0)
		r = loaders[found.format](loader, &found, layer);
	if (r < 0 || !layer->container)
		return r;
	file = &layer->container->file.source;
	if (!container_in(loader->stack, file) &&
	    table_add(&loader->stack->containers_by_stamp, hash_of(file), layer->container) < 0)
		return error_memory(loader->err);
	return r;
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

	tracked->inherited = recipe->is_live ? &recipe->inherited : NULL;
	r = begin_stack(loader, common);
	for (size_t i = 0; r == 0 && !common && i < recipe->sources.count; i++)
		r = add_layer(loader, &recipe->sources.items[i]);
	if (r == 0 && last)
		r = add_layer(loader, last);
	if (r == 0 && recipe->is_live && recipe->twins.folder &&
	    tracked_add_folder(tracked, recipe->twins.folder) < 0)
		return error_memory(loader->err);
	return r;
}
