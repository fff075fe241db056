#include "tree/tree.h"

#include "tree/reindex.h"

struct tree *tree_new(void)
{
	AUTO_FREE struct tree *tree = calloc(1, sizeof(*tree));

	if (!tree || !(tree->stack = stack_new()))
		return NULL;
	rootfs_init(&tree->fs);
	return TAKE(tree);
}

void tree_drop_names(struct tree *tree)
{
	for (size_t i = 0; tree->routes && i < tree->stack->layers.count; i++) {
		free(tree->routes[i].passed.items);
		free(tree->routes[i].unplaced.items);
	}
	if (tree->layers_alone)
		tree_drop_names(tree->layers_alone);
	free(tree->layers_alone);
	free(tree->placed.items);
	free(tree->routes);
	free(tree->replacements.items);
	free(tree->early.items);
	table_cleanup(&tree->entered);
	free(tree->reading.early.items);
	table_cleanup(&tree->reading.contents);
	table_cleanup(&tree->reading.early_by_name);
	table_cleanup(&tree->reading.early_folders);
	free(tree->names.items);
	arena_cleanup(&tree->paths);
	rootfs_cleanup(&tree->fs);
	*tree = (struct tree){ .stack = tree->stack,
			       .needs = tree->needs,
			       .starts_digest = tree->starts_digest,
			       .module_indexes = tree->module_indexes,
			       .private_file = tree->private_file,
			       .has_explicit_root = tree->has_explicit_root,
			       .has_own_root = tree->has_own_root };
}

void tree_free(struct tree *tree)
{
	if (!tree)
		return;
	tree_drop_names(tree);
	needs_release(tree->needs);
	module_indexes_release(tree->module_indexes);
	stack_free(tree->stack);
	free(tree);
}

bool tree_tracked_changed(const struct tree *tree)
{
	return tracked_changed(&tree->stack->tracked) || needs_changed(tree->needs);
}
