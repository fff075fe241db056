/*
 * From a recipe to a tree. The sources are loaded into a stack, and each layer is then laid over a
 * model of the kernel's root filesystem. Merging reads only programs and modules, and does not
 * know how the tree is going to be written. Take `vcpio write base.img overlay --program ls`:
 *
 *   base.img                       overlay        tree
 *     bin/a, bin/b (hard links)      bin/a          bin/a        from the overlay
 *     lib -> usr/lib                 lib/x.ko       bin/b        still the base's
 *     usr/lib/                                      usr/lib/x.ko through the base's symlink
 *
 * 1. The members of an initramfs follow the kernel's rules among themselves (members.c).
 * 2. A later name replaces only that name, and a later folder goes through an earlier symlink
 *    (items.c). A scanned folder is attached whole, as a graft, and only the names that another
 *    layer touches get a dentry. So a small layer over a large one costs little. A tar's whiteouts
 *    come before its names (removals.c); an initramfs that loses a name is flattened.
 * 3. What ls needs is placed last, as one more layer, and gives way to the user's files (needs.c).
 *    If the sources have any of it too, programs are started in the result (starts.c).
 * 4. Of each early file, the version that the kernel is to load is noted (early.c).
 *
 * Every name keeps its provenance, for messages and for the planner.
 *
 * The tree of a host under --each begins as a model over that of the common layers, so only its own
 * layers are merged. If it takes names away or has early files, which no later archive can express,
 * it is merged whole instead.
 */
#include "source/kind.h"
#include "tree/merger.h"
#include "tree/reindex.h"
#include "tree/system.h"
#include "tree/unpack.h"

#define EARLY_FOLDER "kernel"

static void merger_cleanup(struct merger *merger)
{
	table_cleanup(&merger->early);
}

/* Earlier needs are reused if they are of the same wants, and all that they rest on holds. */
static int add_needs(struct merger *merger, const struct load_request *request)
{
	struct tree *tree = merger->tree;
	struct stack *stack = tree->stack;
	AUTO(tree_system) struct tree_system system = tree_system_of(tree, merger->err);
	const struct tree *earlier = request->previous;
	AUTO(array) string_array working = { 0 };
	int r = 0, checks;

	system.examines_modules = merger->recipe->rules->with_needs != NEEDS_NONE;
	if (request->common && request->common->stack->wants.count == stack->wants.count)
		earlier = request->common;
	if (!tree->needs)
		r = needs_resolve(stack, &system.sources, merger->recipe,
				  earlier ? earlier->needs : NULL, &tree->needs, merger->err);
	checks = r < 0 ? r : merge_find_working(merger, &system, earlier, &working);
	if (checks < 0)
		return checks;
	diagnostics_add_all(&stack->diagnostics, &tree->needs->diagnostics);
	merger->fs->from = (struct provenance){ .label = stack->wants.items[0].label,
						.layer = stack->layers.count + 1 };
	r = merge_needs(merger, tree->needs);
	for (unsigned layer = 1; r == 0 && layer <= stack->layers.count; layer++)
		merge_removals_of_needs(merger, layer);
	if (r == 0 && tree->needs->reindexes)
		r = merge_new_indexes(merger, tree->needs);
	return r == 0 && checks ? merge_check_starts(merger, &system, &working) : r;
}

static int merge_layers(struct merger *merger)
{
	struct tree *tree = merger->tree;
	const struct stack *stack = tree->stack;
	int r = 0;

	tree->routes = calloc(stack->layers.count + 1, sizeof(*tree->routes));
	if (!tree->routes)
		return error_memory(merger->err);
	merger->may_remove = merger->recipe->rules->excludes.count > 0;
	array_each(layer, &stack->layers)
		merger->may_remove |= layer->removals && layer->removals->count > 0;
	for (size_t i = tree->common_layers; r == 0 && i < stack->layers.count; i++) {
		const struct layer *layer = &stack->layers.items[i];

		merger->fs->from = (struct provenance){ .label = layer->label, .layer = i + 1 };
		r = layer->initramfs ? merge_members(merger, layer->initramfs, &tree->routes[i])
				     : merge_items(merger, layer);
	}
	return r ?: merge_excludes(merger);
}

/* Until a source describes it, the root is a folder like any that is only implied. */
static int begin_empty(struct tree *tree, const struct recipe *recipe)
{
	const struct stack *stack = tree->stack;
	struct node *implied = arena_new(&tree->fs.arena, struct node);

	if (!implied)
		return -ENOMEM;
	*implied = (struct node){ .name = "", .mode = S_IFDIR | 0755 };
	node_set_mtime(implied, 0, recipe->rules);
	tree->implied = tree->fs.root_inode.node = implied;
	tree->fs.root.from.label = stack->layers.count > 0 ? stack->layers.items[0].label
							   : stack->wants.items[0].label;
	return 0;
}

static void begin_over(struct tree *tree, const struct tree *common)
{
	const struct tree *layers = common->layers_alone ?: common;

	rootfs_lay_over(&tree->fs, &layers->fs, false);
	tree->common = common;
	tree->common_layers = common->stack->layers.count;
	tree->implied = layers->implied;
	tree->has_explicit_root = layers->has_explicit_root;
}

/* Whether a host's own layers have come near the early files, which are all in one folder. */
static bool touches_early(struct tree *tree)
{
	const struct dentry *folder = rootfs_child(&tree->fs, &tree->fs.root, EARLY_FOLDER);

	return folder && (folder->from.layer > tree->common_layers || folder->inode->first);
}

/* Stops with 1 if the tree is over a common one, and touches its early files. */
static int merge_once(struct tree *tree, const struct load_request *request, const char **struck,
		      bool adds_needs, struct error *err)
{
	struct stack *stack = tree->stack;
	int r = tree->common || begin_empty(tree, request->recipe) == 0 ? 0 : error_memory(err);
	AUTO(merger)
	struct merger merger = { .tree = tree,
				 .fs = &tree->fs,
				 .recipe = request->recipe,
				 .diagnostics = &stack->diagnostics,
				 .implied = tree->implied,
				 .struck = struck,
				 .err = err };

	if (r == 0)
		r = merge_layers(&merger);
	if (r == 0 && tree->common && touches_early(tree))
		return 1;
	if (r == 0 && adds_needs && stack->wants.count > 0)
		r = add_needs(&merger, request);
	if (r == 0 && !tree->common)
		r = early_gather(&merger);
	if (r == 0 && request->recipe->rules->is_guest)
		r = merge_check_guest(&merger);
	if (r < 0)
		return r;
	builtin_look_up(&tree->fs);
	tree->has_own_root = tree->has_explicit_root ||
			     (stack->layers.count > 0 && stack->layers.items[0].initramfs);
	return merger_check_limits(&merger);
}

/* How far a stack's diagnostics have got, so that a second merge tells nothing twice. */
struct mark {
	size_t told, dropped;
};

static struct mark mark_of(const struct stack *stack)
{
	return (struct mark){ stack->diagnostics.kept.count, stack->diagnostics.dropped };
}

static void go_back(struct stack *stack, struct mark mark)
{
	stack->diagnostics.kept.count = mark.told;
	stack->diagnostics.dropped = mark.dropped;
}

static void start_over(struct tree *tree, struct mark mark)
{
	go_back(tree->stack, mark);
	tree_drop_names(tree);
	tree->has_explicit_root = false;
	rootfs_init(&tree->fs);
}

static bool has_any(const char *const *struck, size_t count)
{
	while (count > 0 && !struck[count - 1])
		count--;
	return count > 0;
}

static bool has_own_whiteouts(const struct stack *stack)
{
	for (size_t i = stack->common->layers.count; i < stack->layers.count; i++)
		if (stack->layers.items[i].removals && stack->layers.items[i].removals->count > 0)
			return true;
	return false;
}

/* Returns 1, with the tree as it was, if the host has to be merged whole. */
static int merge_over(struct tree *tree, const struct load_request *request, const char **struck,
		      struct error *err)
{
	const char *reason = request->why_whole;
	struct mark mark = mark_of(tree->stack);

	if (!reason && has_own_whiteouts(tree->stack))
		reason = "it has whiteouts";
	if (!reason) {
		int r;

		begin_over(tree, request->common);
		r = merge_once(tree, request, struck, true, err);
		if (r < 0)
			return r;
		if (r > 0)
			reason = "it has /" EARLY_FOLDER ", where early files lie";
		else if (tree->replacements.count > 0)
			reason = "it replaces a folder";
		else if (has_any(struck, tree->stack->layers.count) ||
			 (tree->fs.has_met_unlinked && request->recipe->rules->excludes.count > 0))
			reason = "--exclude removes a name that it leads to through a symlink";
		else if (request->stays_whole)
			reason = "a client may be between its two files";
		else
			return 0;
		start_over(tree, mark);
	}
	diagnose_note(&tree->stack->diagnostics, "not-shared", "",
		      "%s: does not share the common half: %s", request->last->label, reason);
	return 1;
}

/* Needs are placed after all layers, so a host's own have to be merged without the common ones. */
static int prepare_for_hosts(struct tree *tree, const struct load_request *request,
			     const char **struck, struct error *err)
{
	struct mark mark = mark_of(tree->stack);
	int r;

	array_each(dentry, &tree->fs.dentries)
		if ((*dentry)->from.layer > tree->stack->layers.count &&
		    array_push(&tree->placed, *dentry) < 0)
			return error_memory(err);
	tree->layers_alone = calloc(1, sizeof(*tree));
	if (!tree->layers_alone)
		return error_memory(err);
	tree->layers_alone->stack = tree->stack;
	rootfs_init(&tree->layers_alone->fs);
	r = merge_once(tree->layers_alone, request, struck, false, err);
	go_back(tree->stack, mark);
	return r;
}

/* Flattening changes no name, so a second merge finds no further image that is struck. */
static int merge(struct tree *tree, const struct load_request *request, struct error *err)
{
	struct stack *stack = tree->stack;
	size_t count = stack->layers.count;
	AUTO_FREE const char **struck = calloc(count + 1, sizeof(*struck));
	struct mark mark;
	int r;

	if (!struck)
		return error_memory(err);
	r = request->common ? merge_over(tree, request, struck, err) : 1;
	if (r <= 0)
		return r;
	mark = mark_of(stack);
	r = merge_once(tree, request, struck, true, err);
	if (r == 0 && has_any(struck, count)) {
		start_over(tree, mark);
		for (size_t i = 0; r == 0 && i < count; i++)
			if (struck[i])
				r = layer_flatten(&stack->layers.items[i], request->recipe,
						  struck[i], &stack->diagnostics, err);
		r = r ?: merge_once(tree, request, struck, true, err);
	}
	return r == 0 && request->is_common && tree->needs
		       ? prepare_for_hosts(tree, request, struck, err)
		       : r;
}

/* Ends the visits with 1 at the first private file. */
static int note_if_private(void *context, const struct contents *contents)
{
	struct tree *tree = context;
	const struct node *node = contents->private_node;
	AUTO_FREE char *path = NULL;

	if (!node)
		return 0;
	path = node == &contents->self ? strdup(node->location)
				       : path_join(node->location, node->name);
	tree->private_file = path ? arena_string(&tree->stack->arena, path) : NULL;
	return tree->private_file ? 1 : -ENOMEM;
}

/* Any private file will do, since it only has to explain why the archive is private. */
static int find_private_file(struct tree *tree, const struct tree *common, struct error *err)
{
	const struct stack *stack = tree->stack;
	const char **file = &tree->private_file;

	if (!*file && common)
		*file = common->private_file;
	if (!*file)
		*file = stack->tracked.private_file;
	if (!*file && tree->needs)
		*file = tree->needs->sysroot.tracked.private_file;
	array_each(layer, &stack->layers)
		if (!*file && layer->container)
			*file = layer->container->whole->private_file;
	return *file || stack_each_contents(stack, note_if_private, tree) >= 0 ? 0
									       : error_memory(err);
}

static int load_once(const struct load_request *request, struct tree **result, struct error *err)
{
	static const struct want sources = { .kind = WANT_SOURCES,
					     .name = "a program of the sources",
					     .label = "--with-needs" };
	AUTO(tree) struct tree *tree = tree_new();
	struct loader loader = { .recipe = request->recipe,
				 .previous = request->previous ? request->previous->stack : NULL,
				 .watcher = request->watcher,
				 .err = err };
	int r;

	if (!tree)
		return error_memory(err);
	loader.stack = tree->stack;
	if (request->previous || request->common)
		tree->module_indexes =
			module_indexes_hold((request->previous ?: request->common)->module_indexes);
	r = stack_load(&loader, request->common ? request->common->stack : NULL, request->last);
	if (r == 0 && request->recipe->rules->with_needs &&
	    !(request->common && request->common->needs))
		r = stack_add_want(tree->stack, request->recipe, sources, err);
	if (r == 0)
		r = merge(tree, request, err);
	if (r == 0)
		r = find_private_file(tree, request->common, err);
	if (r == 0)
		*result = TAKE(tree);
	return r;
}

int tree_load(const struct load_request *request, struct tree **result, struct error *err)
{
	struct load_request afresh = *request;
	int r = load_once(request, result, err);

	/* After a change during the load, what the watcher said about `previous` is out of date. */
	afresh.previous = NULL;
	for (int attempt = 1; r == -ECHANGED && attempt < ATTEMPTS_MAX; attempt++) {
		error_cleanup(err);
		r = load_once(&afresh, result, err);
	}
	return r;
}
