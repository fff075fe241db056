#include "source/load.h"

#include <string.h>

#include "base/io.h"

static bool scan_matches(const struct scan *scan, const struct contents_request *request)
{
	const struct contents *root = scan->root.contents;

	return strcmp(root->self.location, request->location) == 0 &&
	       strcmp(root->path, request->path) == 0 &&
	       memcmp(&scan->owner, request->owner, sizeof(scan->owner)) == 0;
}

static const struct scan *previous_scan(const struct loader *loader,
					const struct contents_request *request)
{
	if (loader->previous)
		array_each(scan, &loader->previous->scans)
			if (scan_matches(*scan, request))
				return *scan;
	return NULL;
}

int loader_scan(struct loader *loader, const char *location, const struct stat *st,
		const char *path, const struct owner *owner, const struct scan **result)
{
	struct stamp identity = stamp_of(st);
	struct contents_request request = {
		.rules = &loader->recipe->rules,
		.owner = owner,
		.watcher = loader->watcher,
		.location = location,
		.path = path,
		.identity = &identity,
	};
	AUTO(scan) struct scan *scan = NULL;
	int r = scan_directory(&request, previous_scan(loader, &request), &scan, loader->err);

	if (r < 0)
		return r;
	if (array_push(&loader->tree->scans, scan) < 0)
		return error_memory(loader->err);
	loader->tree->is_private |= scan->is_private;
	*result = TAKE(scan);
	return 0;
}

static int add_to_layers(void *context, const char *parent, const struct node *node)
{
	struct loader *loader = context;

	return layers_add_node(&loader->layers, parent, node, loader->err);
}

int loader_add_scan(struct loader *loader, const struct scan *scan)
{
	int r = scan_each_node(scan, add_to_layers, loader);

	return r == -ENOMEM ? error_memory(loader->err) : r;
}

static int add_to_tree(void *context, const char *parent, const struct node *node)
{
	struct plan *tree = context;

	return array_push(&tree->entries, entry_of(parent, node));
}

/* One directory has nothing to be merged with, and its scan is in order already. */
static bool needs_layers(const struct recipe *recipe)
{
	return recipe->sources.count > 1 || recipe->early_apart;
}

static int add_directory(struct loader *loader, const char *location, const struct stat *st)
{
	const struct recipe *recipe = loader->recipe;
	struct plan *tree = loader->tree;
	const struct scan *scan;
	int r = loader_scan(loader, location, st, "", &recipe->rules.owner, &scan);

	if (r < 0)
		return r;
	if (needs_layers(recipe))
		return loader_add_scan(loader, scan);
	if (array_reserve(&tree->entries, scan->count + 2) < 0 ||
	    scan_each_node(scan, add_to_tree, tree) < 0 ||
	    plan_close_part(tree, PART_ENTRIES, 0, &recipe->rules) < 0 ||
	    plan_add_tail(tree, recipe->tail) < 0)
		return error_memory(loader->err);
	return 0;
}

static struct initramfs *previous_image(const struct loader *loader, const struct node *file)
{
	if (loader->previous)
		array_each(image, &loader->previous->images)
			if (node_equal(&(*image)->file, file))
				return initramfs_hold(*image);
	return NULL;
}

static int add_image(struct loader *loader, const struct node *file)
{
	AUTO(initramfs) struct initramfs *image = previous_image(loader, file);
	int r = image ? 0 : initramfs_load(file, &image, loader->err);

	if (r < 0)
		return r;
	if (array_push(&loader->tree->images, image) < 0)
		return error_memory(loader->err);
	loader->tree->is_private |= (file->flags & NODE_PRIVATE) != 0;
	return layers_add_image(&loader->layers, TAKE(image), loader->err);
}

/* More likely a download or a build that failed than a list that is meant to be empty. */
static int add_text(struct loader *loader, const struct source *source, const char *bytes,
		    size_t size)
{
	struct list_text text = {
		.label = source->label, .bytes = bytes, .size = size, .syntax = LIST_NATIVE
	};

	if (size == 0)
		return error_set(loader->err, -ENODATA,
				 "%s: is empty; an empty list needs a # line", source->label);
	return loader_add_list(loader, &text);
}

static int add_file(struct loader *loader, const struct source *source, const struct node *file)
{
	struct source_file bytes = { .path = file->location, .stamp = file->stamp, .fd = -1 };
	AUTO_FREE char *text = NULL;
	char magic[CODEC_MAGIC_MAX];
	size_t size = MIN(sizeof(magic), file->size);
	int r = source_file_read(&bytes, magic, size, 0, loader->err);

	if (r < 0)
		return r;
	if (cpio_is_image(magic, size))
		return add_image(loader, file);
	if (file->size > LIST_SIZE_MAX)
		return error_set(loader->err, -EFBIG,
				 "%s: is not an initramfs, and over the 256 MiB limit of a list",
				 source->label);
	text = malloc(file->size + 1);
	if (!text)
		return error_memory(loader->err);
	r = source_file_read(&bytes, text, file->size, 0, loader->err);
	return r < 0 ? r : add_text(loader, source, text, file->size);
}

static int add_source(struct loader *loader, const struct source *source)
{
	struct tracked *tracked = &loader->tree->tracked;
	const char *location;
	struct node file;
	struct stat st;
	int r;

	if (source->mounted)
		return add_image(loader, source->mounted);
	if (!source->path)
		return add_text(loader, source, source->text.items, source->text.count);
	r = tracked_follow(tracked, source->path, &location, &st, loader->err);
	if (r < 0)
		return r;
	if (S_ISDIR(st.st_mode))
		return add_directory(loader, location, &st);
	if (!S_ISREG(st.st_mode))
		return error_set(loader->err, -EINVAL,
				 "%s: is not a directory, a list or an initramfs", source->label);
	r = tracked_describe_file(tracked, location, &st, &loader->recipe->rules, &file,
				  loader->err);
	return r < 0 ? r : add_file(loader, source, &file);
}

static int add_sources(struct loader *loader)
{
	struct provenance *from = &loader->layers.fs.from;
	int r = 0;

	for (size_t i = 0; r == 0 && i < loader->recipe->sources.count; i++) {
		const struct source *source = &loader->recipe->sources.items[i];

		*from = (struct provenance){ .label = source->label, .layer = i + 1, .line = 0 };
		r = add_source(loader, source);
		if (r == 0)
			r = layers_end_source(&loader->layers, loader->err);
	}
	if (r == 0 && loader->tree->parts.count == 0)
		r = layers_finish(&loader->layers, loader->err);
	loader->tree->is_private |= loader->tree->tracked.is_private;
	return r;
}

static int load_once(struct loader loader, struct plan **result)
{
	AUTO(plan) struct plan *tree = plan_new();
	int r;

	if (!tree)
		return error_memory(loader.err);
	loader.tree = tree;
	tree->tracked.inherited = &loader.recipe->inherited;
	layers_init(&loader.layers, tree, loader.recipe);
	r = add_sources(&loader);
	layers_cleanup(&loader.layers);
	if (r == 0)
		*result = TAKE(tree);
	return r;
}

int plan_load(const struct recipe *recipe, const struct plan *previous, struct watcher *watcher,
	      struct plan **result, struct error *err)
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
