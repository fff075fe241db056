#include "source/load.h"

#include <string.h>

#include "base/table.h"
#include "source/kind.h"

static load_fn *const loaders[] = {
	[FORMAT_FOLDER] = folder_load,
	[FORMAT_LIST] = list_load,
	[FORMAT_INITRAMFS] = initramfs_load,
	[FORMAT_UKI] = initramfs_load,
	[FORMAT_TAR] = tar_load,
	[FORMAT_COMPRESSED_TAR] = tar_load,
};

static int read_container(struct loader *loader, struct container *container,
			  const struct container_kind *kind)
{
	const struct source_file *file = &container->file.source;
	AUTO_CLOSE int fd = source_file_open(file, loader->err);
	struct file_image open = container->file;
	int result, r;

	if (fd < 0)
		return fd;
	open.source.fd = fd;
	open.source.steady = true; /* until the check below */
	result = kind->read(container, &open, &loader->recipe->rules, loader->err);
	r = source_file_check(file, fd, loader->err);
	if (r < 0 || result == 0)
		return r;
	return error_context(loader->err, result, "%s", file->path);
}

int loader_need_container(struct loader *loader, struct found *found, struct layer *layer,
			  const struct container_kind *kind)
{
	struct container *container;

	if (layer->container)
		return 0;
	container = layer->container = calloc(1, kind->size);
	if (!container)
		return error_memory(loader->err);
	atomic_init(&container->references, 1);
	container->format = found->format;
	container->cleanup = kind->cleanup;
	container->remote = TAKE(found->remote);
	container->file = found->file;
	container->file.source.path = arena_string(&container->arena, found->file.source.path);
	container->whole = container->remote ? found->bytes : &container->file.image;
	return container->file.source.path ? read_container(loader, container, kind)
					   : error_memory(loader->err);
}

static void found_cleanup(struct found *found)
{
	remote_free(found->remote);
}

static int find_file(struct loader *loader, const struct source *source, struct found *found)
{
	struct node node;
	int r;

	if (!S_ISREG(found->st.st_mode))
		return error_set(loader->err, -EINVAL,
				 "%s: is not a directory, a list or an initramfs", source->label);
	r = tracked_describe_file(&loader->stack->tracked, found->location, &found->st,
				  &loader->recipe->rules, &node, loader->err);
	if (r < 0)
		return r;
	found->file = file_image_of(
		&(struct source_file){ .path = found->location, .stamp = node.stamp, .fd = -1 });
	found->bytes = &found->file.image;
	return 0;
}

/* Whatever else is wrong with the path, tracking it has said. */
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
	return r < 0 ? r : find_file(loader, source, found);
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
		return found->bytes ? sniff(found->bytes, layer->label, &found->format, loader->err)
				    : 0;
	atomic_fetch_add(&layer->container->references, 1);
	found->format = layer->container->format;
	return 0;
}

static int keep_container(struct stack *stack, struct container *container)
{
	const struct source_file *file = &container->file.source;

	stack->is_private |= container->whole->is_private;
	return container_in(stack, file)
		       ? 0
		       : table_add(&stack->containers_by_stamp, hash_of(file), container);
}

static int add_layer(struct loader *loader, const struct source *source)
{
	AUTO(found) struct found found = { 0 };
	struct layer *layer;
	int r = find(loader, source, &found);

	if (r < 0)
		return r;
	if (array_push(&loader->stack->layers, ((struct layer){ .label = source->label })) < 0)
		return error_memory(loader->err);
	layer = array_last(&loader->stack->layers);
	r = identify(loader, &found, layer);
	if (r == 0)
		r = loaders[found.format](loader, &found, layer);
	if (r == 0 && layer->container && keep_container(loader->stack, layer->container) < 0)
		return error_memory(loader->err);
	return r;
}

static int borrow_layers(struct loader *loader, const struct stack *common)
{
	struct stack *stack = loader->stack;

	stack->common = common;
	stack->is_private = common->is_private;
	for (size_t i = 0; i < stack_source_count(common); i++)
		if (array_push(&stack->layers, common->layers.items[i]) < 0)
			return error_memory(loader->err);
	return 0;
}

static int add_layers(struct loader *loader, const struct load_request *request)
{
	int r = request->common ? borrow_layers(loader, request->common) : 0;

	if (r == 0)
		r = loader_begin_wants(loader);
	for (size_t i = 0; r == 0 && !request->common && i < loader->recipe->sources.count; i++)
		r = add_layer(loader, &loader->recipe->sources.items[i]);
	if (r == 0 && request->last)
		r = add_layer(loader, request->last);
	return r < 0 ? r : loader_resolve_wants(loader);
}

static int load_once(const struct load_request *request, struct stack **result, struct error *err)
{
	AUTO(stack) struct stack *stack = calloc(1, sizeof(*stack));
	const struct rules *rules = &request->recipe->rules;
	const char *twins = rules->is_for_mount ? rules->twins.folder : NULL;
	struct loader loader = { .recipe = request->recipe,
				 .previous = request->previous,
				 .watcher = request->watcher,
				 .stack = stack,
				 .err = err };
	int r;

	if (!stack)
		return error_memory(err);
	stack->tracked.inherited = &request->recipe->inherited;
	r = add_layers(&loader, request);
	free(loader.wants.items);
	stack->is_private |= stack->tracked.is_private;
	if (r == 0 && twins && tracked_add_folder(&stack->tracked, twins) < 0)
		r = error_memory(err);
	if (r == 0)
		*result = TAKE(stack);
	return r;
}

int stack_load(const struct load_request *request, struct stack **result, struct error *err)
{
	struct load_request afresh = *request;
	int r = load_once(request, result, err);

	/* What the watcher said is out of date by now. */
	afresh.previous = NULL;
	for (int attempt = 1; r == -ECHANGED && attempt < ATTEMPTS_MAX; attempt++) {
		error_cleanup(err);
		r = load_once(&afresh, result, err);
	}
	return r;
}
