#include "tree/tree.h"

#include <stdio.h>
#include <string.h>

#include "tree/merger.h"
#include "tree/unpack.h"

struct line_text {
	char text[16];
};

static struct line_text line_of(const struct provenance *from)
{
	struct line_text line = { .text = "" };

	if (from->line)
		snprintf(line.text, sizeof(line.text), ":%u", from->line);
	return line;
}

int tree_conflict(const struct provenance *by, const char *name, const char *problem,
		  const struct binding *other, struct error *err)
{
	char path[NEWC_NAMESIZE_MAX];

	dentry_path(other->dentry, path);
	return error_set(err, -EEXIST, "%s%s: %s %s (%s, from %s%s); remove one of the two",
			 by->label, line_of(by).text, name, problem, path, other->from.label,
			 line_of(&other->from).text);
}

int tree_conflict_unless_flat(const struct provenance *by, const char *name, const char *problem,
			      const struct binding *other, struct error *err)
{
	int r = tree_conflict(by, name, problem, other, err);

	return error_set(err, r, "%s, or use --flatten", error_message(err));
}

void tree_free(struct tree *tree)
{
	if (!tree)
		return;
	for (size_t i = 0; tree->routes && i < tree->stack->layers.count; i++) {
		free(tree->routes[i].passed.items);
		free(tree->routes[i].unplaced.items);
	}
	free(tree->routes);
	free(tree->replacements.items);
	free(tree->early.items);
	table_cleanup(&tree->entered);
	rootfs_cleanup(&tree->fs);
	free(tree);
}

int merger_note_replacement(struct merger *merger, const struct dentry *existing)
{
	struct replacement replacement = { .folder = binding_of(existing), .by = merger->fs->from };
	char path[NEWC_NAMESIZE_MAX];

	if (existing->inode->children == 0)
		return 0;
	dentry_path(existing, path);
	remarks_add(merger->remarks, "%s: %s replaces a folder from %s, and all that is in it",
		    replacement.by.label, path, existing->from.label);
	return array_push(&merger->tree->replacements, replacement) < 0 ? error_memory(merger->err)
									: 0;
}

const struct dentry *merger_find_file(struct merger *merger, const char *path)
{
	struct dentry *at = &merger->fs->root;

	return rootfs_follow(merger->fs, &at, path, strlen(path), NULL) == 0 &&
			       dentry_is(at, S_IFREG)
		       ? at
		       : NULL;
}

struct dentry *merger_add_symlink(struct merger *merger, struct dentry *folder, const char *name,
				  const char *target)
{
	struct node *node = arena_new(&merger->fs->arena, struct node);

	if (!node)
		return NULL;
	*node = (struct node){ .name = "", .mode = S_IFLNK | ACCESSPERMS };
	node_set_mtime(node, 0, merger->rules);
	node_set_target(node, target);
	return rootfs_create(merger->fs, folder, name, node);
}

int merger_check_limits(const struct merger *merger)
{
	if (merger->fs->lacks_memory)
		return error_memory(merger->err);
	if (rootfs_is_overwhelmed(merger->fs))
		return error_set(merger->err, -E2BIG, "%s: %s", merger->fs->from.label,
				 ROOTFS_OVERWHELMED);
	return 0;
}

static int imply_root(struct merger *merger)
{
	struct node *implied = arena_new(&merger->fs->arena, struct node);

	if (!implied)
		return error_memory(merger->err);
	*implied = (struct node){ .name = "", .mode = S_IFDIR | 0755 };
	node_set_mtime(implied, 0, merger->rules);
	merger->implied = merger->fs->root_inode.node = implied;
	merger->fs->root.from =
		(struct provenance){ .label = merger->tree->stack->layers.items[0].label };
	return 0;
}

static int merge_layers(struct merger *merger)
{
	struct tree *tree = merger->tree;
	int r = imply_root(merger);

	for (size_t i = 0; r == 0 && i < tree->stack->layers.count; i++) {
		const struct layer *layer = &tree->stack->layers.items[i];

		tree->fs.from = (struct provenance){ .label = layer->label, .layer = i + 1 };
		if (layer->initramfs)
			r = merge_members(merger, layer->initramfs, &tree->routes[i]);
		else
			r = layer->needs ? merge_needs(merger, layer->needs)
					 : merge_items(merger, layer);
	}
	if (r == 0)
		r = early_gather(merger);
	builtin_look_up(merger->fs);
	return r < 0 ? r : merger_check_limits(merger);
}

int tree_merge(struct stack *stack, const struct rules *rules, struct tree **result,
	       struct error *err)
{
	AUTO(tree) struct tree *tree = calloc(1, sizeof(*tree));
	struct merger merger = {
		.tree = tree, .rules = rules, .remarks = &stack->remarks, .err = err
	};
	int r;

	assert(stack->layers.count > 0);
	if (!tree)
		return error_memory(err);
	tree->stack = stack;
	merger.fs = &tree->fs;
	rootfs_init(&tree->fs);
	tree->routes = calloc(stack->layers.count, sizeof(*tree->routes));
	r = tree->routes ? merge_layers(&merger) : error_memory(err);
	table_cleanup(&merger.early);
	stack->is_private |= merger.is_private;
	if (r == 0)
		*result = TAKE(tree);
	return r;
}
