/* A list as a source. */
#include "source/list/load.h"

#include <string.h>
#include <sys/sysmacros.h>

#include "source/kind.h"

#define NESTING_MAX 32
#define LAYER_LINES_MAX 10000

static int follow(const struct list_item *item, const struct recipe *recipe, struct stack *stack,
		  const char **location, struct stat *st, struct error *err)
{
	AUTO_FREE char *path = recipe_locate(recipe, item->location);
	size_t index = stack->tracked.list.count;
	int r = path ? tracked_follow(&stack->tracked, path, location, st, err) : error_memory(err);

	if (r < 0)
		return r;
	stack->tracked.list.items[index].roles = 1U << ROLE_LOCATION;

	/* /dev/null is the customary location of an empty file. Its times are only the boot's. */
	if (!item->is_tree && S_ISCHR(st->st_mode) && st->st_rdev == makedev(1, 3))
		*st = (struct stat){ .st_mode = S_IFREG | 0666 };
	if (!(item->is_tree ? S_ISDIR(st->st_mode) : S_ISREG(st->st_mode)))
		return error_set(err, -EINVAL, "%s: is not a %s", item->location,
				 item->is_tree ? "directory" : "regular file");
	return r;
}

int list_item_node(const struct list_item *item, const struct recipe *recipe, struct stack *stack,
		   struct node **result, struct error *err)
{
	struct node node = { .rdev = item->rdev };
	const char *target = item->target ? arena_string(&stack->arena, item->target) : NULL;
	int r = 0;

	if (item->target && !target)
		return error_memory(err);
	node_set_mtime(&node, 0, recipe->rules);
	if (target)
		node_set_target(&node, target);
	if (item->location) {
		const char *location;
		struct stat st;

		r = follow(item, recipe, stack, &location, &st, err);
		if (r == 0)
			r = tracked_describe_file(&stack->tracked, location, &st, recipe->rules,
						  &node, err);
		if (item->names > 1)
			node.flags |= NODE_LINKED;
		if (r == 0)
			r = node_admit_file(&node, err);
	}
	if (r < 0)
		return r;
	node.flags &= ~NODE_REOWNED;
	node.mode = item->mode;
	node.uid = item->uid;
	node.gid = item->gid;
	*result = arena_copy(&stack->arena, &node, sizeof(node));
	return *result ? 0 : error_memory(err);
}

/* An item with its node, or with the directory to graft. */
struct placed {
	const struct list_item *item;
	const struct node *node;
	const struct folder *below;
};

static int prepare_tree(struct loader *loader, struct placed *placed)
{
	const struct list_item *item = placed->item;
	struct owner owner = { .rule = OWNER_FIXED, .uid = item->uid, .gid = item->gid };
	const char *location;
	struct stat st;
	int r = follow(item, loader->recipe, loader->stack, &location, &st, loader->err);

	if (r == 0)
		r = loader_scan(loader, location, &st, item->name,
				item->has_owner ? &owner : &loader->recipe->rules->owner,
				&placed->below);
	if (r == 0)
		placed->node = &placed->below->contents->self;
	return r;
}

/* Nothing but its symlinks makes a location mean another file here than it does in the sysroot. */
static void check_stays_inside(struct loader *loader, const char *label,
			       const struct list_item *item, const char *path)
{
	const char *sysroot = loader->stack->places.sysroot;
	char above[PATH_MAX];
	struct resolved real, end;

	if (!sysroot || strlen(path) >= sizeof(above) || resolve_path(path, NULL, &end) < 0 ||
	    path_is_within(end.path, sysroot))
		return;
	stpcpy(above, path);
	for (char *slash;
	     (slash = strrchr(above, '/')) && slash > above && strcmp(slash, "/..") != 0;) {
		*slash = '\0';
		if (resolve_path(above, NULL, &real) == 0 && path_is_within(real.path, sysroot)) {
			diagnose_warning(
				&loader->stack->diagnostics, "leaves-sysroot", "",
				"%s:%u: %s leaves the sysroot through a symlink, and leads to "
				"this machine's %s",
				label, item->line, item->location, end.path);
			return;
		}
	}
}

/* Returns 1 if the item is to be left out. */
static int screen(struct loader *loader, const char *label, const struct list_item *item)
{
	AUTO_FREE char *path = NULL;
	int r;

	if (recipe_excludes_whole(loader->recipe, item->name, item->is_tree || S_ISDIR(item->mode)))
		return 1;
	if (!item->location || !(item->is_optional || loader->stack->places.sysroot))
		return 0;
	path = recipe_locate(loader->recipe, item->location);
	if (!path)
		return error_memory(loader->err);
	check_stays_inside(loader, label, item, path);
	r = item->is_optional ? tracked_note_missing(&loader->stack->tracked, path) : 0;
	return r < 0 ? error_memory(loader->err) : r;
}

/* `before` is the item that was prepared last, or NULL. */
static int prepare(struct loader *loader, struct placed *placed, const struct placed *before)
{
	struct node *node = NULL;
	int r = 0;

	if (placed->item->is_tree)
		return prepare_tree(loader, placed);
	if (before && before->item->line == placed->item->line)
		node = arena_copy(&loader->stack->arena, before->node, sizeof(*node));
	else
		r = list_item_node(placed->item, loader->recipe, loader->stack, &node, loader->err);
	if (r < 0)
		return r;
	if (!node ||
	    !(node->name = arena_string(&loader->stack->arena, path_name(placed->item->name))))
		return error_memory(loader->err);
	placed->node = node;
	return 0;
}

/* Parents first, and a graft before the line that adjusts it: the order written cannot matter. */
static int compare_placed(const void *a, const void *b)
{
	const struct list_item *x = ((const struct placed *)a)->item;
	const struct list_item *y = ((const struct placed *)b)->item;
	int order = strcmp(x->name, y->name);

	if (order == 0)
		order = y->is_tree - x->is_tree;
	return order != 0 ? order : (x->line > y->line) - (x->line < y->line);
}

static bool contradicts(const struct placed *before, const struct placed *placed)
{
	if (strcmp(before->item->name, placed->item->name) != 0)
		return false;
	if (before->item->is_tree)
		return !S_ISDIR(placed->item->mode);
	return !node_equal(before->node, placed->node);
}

/* As with a folder that is a source, a graft's own mode is not meant for the root. */
static int add_to_layer(struct loader *loader, const struct placed *placed, struct layer *layer)
{
	struct layer_item item = {
		.name = arena_string(&loader->stack->arena, placed->item->name),
		.node = *placed->item->name || !placed->item->is_tree ? placed->node : NULL,
		.below = placed->below,
		.line = placed->item->line,
		.passes = placed->item->is_tree,
	};

	return item.name && array_push(&layer->items, item) == 0 ? 0 : error_memory(loader->err);
}

/* Fails if the list is among those that have led to it, or if there are too many of them. */
static int check_includers(const struct loader *loader, const struct layer *layer)
{
	unsigned depth = 0;

	for (const struct includer *at = loader->includer; at; at = at->outer, depth++)
		if (at->layer->identity.dev == layer->identity.dev &&
		    at->layer->identity.ino == layer->identity.ino)
			return error_coded(loader->err, -ELOOP, "layer-cycle",
					   "%s: is a layer of itself; remove a line of this cycle",
					   layer->label);
	if (depth > NESTING_MAX)
		return error_set(loader->err, -E2BIG, "lists are nested more than %d deep",
				 NESTING_MAX);
	return 0;
}

/* An owner on the line is to that source what --owner is to all, and flattens an image. */
static int add_layer(const struct loader *outer, const struct list_item *item,
		     const struct layer *list)
{
	struct stack *stack = outer->stack;
	AUTO_FREE char *path = recipe_locate(outer->recipe, item->location);
	struct source *source = arena_new(&stack->arena, struct source);
	struct loader loader = *outer;
	struct recipe recipe = *outer->recipe;
	struct rules rules = *recipe.rules;
	size_t first = stack->layers.count;
	int r;

	if (++stack->layer_lines > LAYER_LINES_MAX)
		return error_set(loader.err, -E2BIG, "the lists come to more than %d layers",
				 LAYER_LINES_MAX);
	if (!path || !source || !(source->label = arena_string(&stack->arena, item->location)) ||
	    !(source->path = arena_string(&stack->arena, path)))
		return error_memory(loader.err);
	source_split_choice(source);
	r = item->is_optional ? tracked_note_missing(&stack->tracked, source->path) : 0;
	if (r != 0)
		return r < 0 ? error_memory(loader.err) : 0;
	if (item->has_owner)
		rules.owner =
			(struct owner){ .rule = OWNER_FIXED, .uid = item->uid, .gid = item->gid };
	recipe.rules = &rules;
	loader.recipe = &recipe;
	loader.includer = &(struct includer){ .layer = list, .outer = outer->includer };
	r = loader.add(&loader, source);
	for (size_t i = first; r == 0 && item->has_owner && i < stack->layers.count; i++)
		if (layer_forwarded(&stack->layers.items[i]))
			r = layer_flatten(&stack->layers.items[i], &recipe,
					  "a layer line gives it an owner", &stack->diagnostics,
					  loader.err);
	return r;
}

static int load_text(struct loader *loader, const struct list_text *text, struct layer *layer)
{
	AUTO(list) struct list list = { 0 };
	AUTO(array) ARRAY(struct placed) all = { 0 };
	int r = list_parse(text, &list, loader->err);

	array_each(item, &list.layers)
		if (r == 0 && (r = add_layer(loader, item, layer)) < 0)
			return error_context(loader->err, r, "%s:%u", text->label, item->line);
	array_each(want, &list.wants) {
		want->layer = loader->stack->layers.count + 1;
		if (r == 0)
			r = stack_add_want(loader->stack, loader->recipe, *want, loader->err);
	}
	if (r < 0)
		return r;
	array_each(item, &list.items) {
		struct placed placed = { .item = item };

		r = screen(loader, text->label, item);
		if (r == 0)
			r = prepare(loader, &placed, all.count ? array_last(&all) : NULL);
		if (r < 0)
			return error_context(loader->err, r, "%s:%u", text->label, item->line);
		if (r == 0 && array_push(&all, placed) < 0)
			return error_memory(loader->err);
		r = 0;
	}
	array_sort(&all, compare_placed);
	for (size_t i = 0; r == 0 && i < all.count; i++) {
		const struct placed *placed = &all.items[i];

		if (i > 0 && contradicts(placed - 1, placed))
			return error_set(loader->err, -EEXIST,
					 "%s:%u: /%s is already on line %u; remove one of the two",
					 text->label, placed->item->line, placed->item->name,
					 placed[-1].item->line);
		r = add_to_layer(loader, placed, layer);
	}
	return r;
}

int list_load(struct loader *loader, struct found *found, struct layer *layer)
{
	struct list_text text = { .label = layer->label,
				  .size = found->bytes->size,
				  .host = loader->recipe->host,
				  .diagnostics = &loader->stack->diagnostics };
	AUTO_FREE char *bytes = NULL;
	int r = check_includers(loader, layer);

	if (r < 0)
		return r;

	/* More likely a download or a build that failed than a list that is meant to be empty. */
	if (text.size == 0)
		return error_set(
			loader->err, -ENODATA,
			"%s: is empty; if it is meant to be an empty list, give it a # line",
			text.label);
	if (found->bytes->size > LIST_SIZE_MAX)
		return error_set(loader->err, -EFBIG,
				 "%s: is not an initramfs, and over the 256 MiB limit of a list",
				 text.label);
	text.bytes = bytes = malloc(text.size);
	r = bytes ? image_read(found->bytes, bytes, text.size, 0, loader->err)
		  : error_memory(loader->err);
	return r < 0 ? r : load_text(loader, &text, layer);
}
