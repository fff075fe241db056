#include "source/load.h"

#include "source/kind.h"

/* The first that claims a source loads it. The last takes whatever is left. */
static const struct source_kind *const kinds[] = { &folder_kind, &initramfs_kind, &list_kind };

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
	return r < 0 ? r : find_file(loader, source, found);
}

static int find(struct loader *loader, const struct source *source, struct found *found)
{
	int r = source->path ? find_by_path(loader, source, found) : 0;

	if (!source->path) {
		found->text = memory_image_of(source->text.items, source->text.count);
		found->bytes = &found->text.image;
	}
	if (r < 0 || !found->bytes)
		return r;
	found->magic_size = MIN(sizeof(found->magic), found->bytes->size);
	return image_read(found->bytes, found->magic, found->magic_size, 0, loader->err);
}

static int add_layer(struct loader *loader, const struct source *source)
{
	const struct source_kind *const *kind = kinds;
	AUTO(found) struct found found = { 0 };
	int r = find(loader, source, &found);

	if (r < 0)
		return r;
	if (array_push(&loader->stack->layers, ((struct layer){ .label = source->label })) < 0)
		return error_memory(loader->err);
	while (kind < &kinds[COUNT_OF(kinds) - 1] && !(*kind)->claims(&found))
		kind++;
	return (*kind)->load(loader, &found, array_last(&loader->stack->layers));
}

static int load_once(struct loader loader, struct stack **result)
{
	AUTO(stack) struct stack *stack = calloc(1, sizeof(*stack));
	int r = 0;

	if (!stack)
		return error_memory(loader.err);
	loader.stack = stack;
	stack->tracked.inherited = &loader.recipe->inherited;
	for (size_t i = 0; r == 0 && i < loader.recipe->sources.count; i++)
		r = add_layer(&loader, &loader.recipe->sources.items[i]);
	stack->is_private |= stack->tracked.is_private;
	if (r == 0)
		*result = TAKE(stack);
	return r;
}

int stack_load(const struct recipe *recipe, const struct stack *previous, struct watcher *watcher,
	       struct stack **result, struct error *err)
{
	struct loader loader = {
		.recipe = recipe, .previous = previous, .watcher = watcher, .err = err
	};
	int r = load_once(loader, result);

	/* What the watcher said is out of date by now. */
	loader.previous = NULL;
	for (int attempt = 1; r == -ECHANGED && attempt < ATTEMPTS_MAX; attempt++) {
		error_cleanup(err);
		r = load_once(loader, result);
	}
	return r;
}
