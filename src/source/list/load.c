/* From the items of a list to nodes in the layers. */
#include <string.h>
#include <sys/sysmacros.h>

#include "source/load.h"

static bool is_null_device(const struct stat *st)
{
	return S_ISCHR(st->st_mode) && st->st_rdev == makedev(1, 3);
}

static int follow(const struct list_item *item, const struct recipe *recipe, struct plan *tree,
		  const char **location, struct stat *st, struct error *err)
{
	AUTO_FREE char *path = path_absolute(recipe->cwd, item->location);
	int r = path ? tracked_follow(&tree->tracked, path, location, st, err) : error_memory(err);

	/* The customary location of an empty file. Its times are no more than those of the boot. */
	if (r == 0 && !item->is_tree && is_null_device(st))
		*st = (struct stat){ .st_mode = S_IFREG | 0666 };
	if (r == 0 && !(item->is_tree ? S_ISDIR(st->st_mode) : S_ISREG(st->st_mode)))
		return error_set(err, -EINVAL, "%s: is not a %s", item->location,
				 item->is_tree ? "directory" : "regular file");
	return r;
}

static int describe_file(const struct list_item *item, const struct recipe *recipe,
			 struct plan *tree, struct node *node, struct error *err)
{
	const char *location;
	struct stat st;
	int r = follow(item, recipe, tree, &location, &st, err);

	if (r == 0)
		r = tracked_describe_file(&tree->tracked, location, &st, &recipe->rules, node, err);
	if (item->names > 1)
		node->flags |= NODE_LINKED;
	return r < 0 ? r : node_admit_file(node, &recipe->rules, err);
}

int list_item_node(const struct list_item *item, const struct recipe *recipe, struct plan *tree,
		   struct node **result, struct error *err)
{
	struct node node = { .rdev = item->rdev };
	const char *target = item->target ? arena_string(&tree->arena, item->target) : NULL;
	int r = 0;

	if (item->target && !target)
		return error_memory(err);
	node_set_mtime(&node, 0, &recipe->rules);
	if (target)
		node_set_target(&node, target);
	else if (item->location)
		r = describe_file(item, recipe, tree, &node, err);
	if (r < 0)
		return r;
	node.mode = item->mode;
	node.uid = item->uid;
	node.gid = item->gid;
	*result = plan_keep_node(tree, &node);
	return *result ? 0 : error_memory(err);
}

/* An item with its node, or with the directory to graft. */
struct placed {
	const struct list_item *item;
	const struct node *node;
	const struct scan *scan;
};

static int prepare_tree(struct loader *loader, struct placed *placed)
{
	const struct list_item *item = placed->item;
	struct owner owner = { .rule = OWNER_FIXED, .uid = item->uid, .gid = item->gid };
	const char *location;
	struct stat st;
	int r = follow(item, loader->recipe, loader->tree, &location, &st, loader->err);

	if (r == 0)
		r = loader_scan(loader, location, &st, item->name,
				item->has_owner ? &owner : &loader->recipe->rules.owner,
				&placed->scan);
	if (r == 0)
		placed->node = &placed->scan->root.contents->self;
	return r;
}

/* `before` is the item that was prepared last, or NULL. */
static int prepare(struct loader *loader, struct placed *placed, const struct placed *before)
{
	struct node *node = NULL;
	int r = 0;

	if (placed->item->is_tree)
		return prepare_tree(loader, placed);
	if (before && before->item->line == placed->item->line)
		node = plan_keep_node(loader->tree, before->node);
	else
		r = list_item_node(placed->item, loader->recipe, loader->tree, &node, loader->err);
	if (r < 0)
		return r;
	if (!node ||
	    !(node->name = arena_string(&loader->tree->arena, path_name(placed->item->name))))
		return error_memory(loader->err);
	placed->node = node;
	return 0;
}

static bool is_excluded(const struct rules *rules, const struct list_item *item)
{
	bool is_folder = item->is_tree || S_ISDIR(item->mode);
	char path[NEWC_NAMESIZE_MAX];

	if (rules->excludes.count == 0 || *item->name == '\0')
		return false;
	stpcpy(path, item->name);
	while (!rules_exclude(rules, path, is_folder)) {
		char *slash = strrchr(path, '/');

		if (!slash)
			return false;
		*slash = '\0';
		is_folder = true;
	}
	return true;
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

static int place(struct loader *loader, const struct placed *placed)
{
	const char *name = placed->item->name;
	AUTO_FREE char *parent = strndup(name, path_name(name) - name);
	int r = parent ? 0 : error_memory(loader->err);

	loader->layers.fs.from.line = placed->item->line;
	if (r == 0 && *name)
		r = layers_add_node(&loader->layers, parent, placed->node, loader->err);
	return r == 0 && placed->scan ? loader_add_scan(loader, placed->scan) : r;
}

int loader_add_list(struct loader *loader, const struct list_text *text)
{
	AUTO(list) struct list list = { 0 };
	AUTO(array) ARRAY(struct placed) all = { 0 };
	int r = list_parse(text, &list, loader->err);

	if (r < 0)
		return r;
	array_each(item, &list.items) {
		struct placed placed = { .item = item };

		if (is_excluded(&loader->recipe->rules, item))
			continue;
		r = prepare(loader, &placed, all.count ? array_last(&all) : NULL);
		if (r < 0)
			return error_context(loader->err, r, "%s:%u", text->label, item->line);
		if (array_push(&all, placed) < 0)
			return error_memory(loader->err);
	}
	array_sort(&all, compare_placed);
	for (size_t i = 0; r == 0 && i < all.count; i++) {
		const struct placed *placed = &all.items[i];

		if (i > 0 && contradicts(placed - 1, placed))
			return error_set(loader->err, -EEXIST,
					 "%s:%u: /%s is already on line %u; remove one of the two",
					 text->label, placed->item->line, placed->item->name,
					 placed[-1].item->line);
		r = place(loader, placed);
	}
	return r;
}
