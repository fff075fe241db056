/* Merging directories and lists into the model. */
#include "merge/layers.h"

#include <stdio.h>
#include <string.h>

struct line_text {
	char text[16];
};

void layers_init(struct layers *layers, struct plan *tree, const struct recipe *recipe)
{
	*layers = (struct layers){ .tree = tree,
				   .recipe = recipe,
				   .implied = { .name = "", .mode = S_IFDIR | 0755 } };
	node_set_mtime(&layers->implied, 0, &recipe->rules);
	rootfs_init(&layers->fs);
}

void layers_cleanup(struct layers *layers)
{
	array_each(round, &layers->rounds) {
		free(round->entries.items);
		free(round->cuts.items);
	}
	free(layers->rounds.items);
	free(layers->early.items);
	free(layers->deferred.items);
	rootfs_cleanup(&layers->fs);
}

static struct line_text line_of(const struct provenance *from)
{
	struct line_text line = { .text = "" };

	if (from->line)
		snprintf(line.text, sizeof(line.text), ":%u", from->line);
	return line;
}

int layers_conflict(const struct layers *layers, const char *name, const char *problem,
		    const struct dentry *other, struct error *err)
{
	const struct provenance *from = &layers->fs.from;
	char path[NEWC_NAMESIZE_MAX];

	dentry_path(other, path);
	return error_set(err, -EEXIST, "%s%s: %s %s (%s, from %s%s); remove one of the two",
			 from->label, line_of(from).text, name, problem, path, other->from.label,
			 line_of(&other->from).text);
}

static int conflict(const struct layers *layers, const char *parent, const struct node *node,
		    const char *problem, const struct dentry *other, struct error *err)
{
	AUTO_FREE char *name = path_join(parent, node->name);

	return name ? layers_conflict(layers, name, problem, other, err) : error_memory(err);
}

/* Leaves *at at the folder that `path` means, making what is missing. */
static int reach_folder(struct layers *layers, struct dentry **at, const char *path)
{
	int r = rootfs_follow(&layers->fs, at, path, strlen(path), &layers->implied);

	return r == 0 && !dentry_is(*at, S_IFDIR) ? -ENOTDIR : r;
}

/* Returns 1 if what has the name can stay, with the folder's contents going into it. */
static int merge_folder(struct layers *layers, struct dentry *existing, const struct node *node)
{
	struct dentry *at = existing->parent;
	int r;

	if (dentry_is(existing, S_IFDIR)) {
		existing->inode->node = node;
		existing->inode->is_sealed = false;
		existing->from = layers->fs.from;
		return 1;
	}
	if (!dentry_is(existing, S_IFLNK))
		return 0;
	r = reach_folder(layers, &at, existing->name);
	return r == -ENOMEM ? r : r == 0;
}

/* An earlier layer's contents can be dropped as long as no complete segment has them. */
static bool can_replace(const struct layers *layers, const struct dentry *existing)
{
	const struct inode *inode = existing->inode;

	return inode->children == 0 ||
	       (!inode->holds_sealed && inode->newest_layer != layers->fs.from.layer);
}

static bool comes_twice(const struct layers *layers, const struct dentry *existing)
{
	const struct provenance *from = &layers->fs.from;

	return from->through_symlink && !existing->from.through_symlink &&
	       existing->from.layer == from->layer;
}

static int check_override(const struct layers *layers, const char *parent, const struct node *node,
			  const struct dentry *existing, struct error *err)
{
	char path[NEWC_NAMESIZE_MAX];

	if (!can_replace(layers, existing))
		return conflict(layers, parent, node, "cannot replace a folder that is not empty",
				existing, err);
	if (comes_twice(layers, existing))
		return conflict(layers, parent, node,
				"leads through a symlink to another name of this source", existing,
				err);
	if (existing->inode->children > 0 && dentry_path(existing, path))
		plan_remark(layers->tree, "%s: %s replaces a folder from %s, and all that is in it",
			    layers->fs.from.label, path, existing->from.label);
	return 0;
}

static int place(struct layers *layers, const char *parent, const struct node *node,
		 struct error *err)
{
	struct dentry *folder = &layers->fs.root, *existing;
	int r = reach_folder(layers, &folder, parent);

	if (r == -ENOMEM)
		return error_memory(err);
	if (r < 0)
		return conflict(layers, parent, node, "lies below what is not a folder", folder,
				err);
	if (rootfs_is_overwhelmed(&layers->fs))
		return error_set(err, -E2BIG, "%s: %s", layers->fs.from.label, ROOTFS_OVERWHELMED);
	existing = rootfs_child(&layers->fs, folder, node->name);
	if (existing && S_ISDIR(node->mode))
		r = merge_folder(layers, existing, node);
	else if (existing && check_override(layers, parent, node, existing, err) < 0)
		return err->code;
	if (r == 0 && !rootfs_create(&layers->fs, folder, node->name, node))
		r = -ENOMEM;
	return r < 0 ? error_memory(err) : 0;
}

static bool meets_symlink(const struct layers *layers, const char *parent, const struct node *node)
{
	const struct dentry *at = rootfs_descend(&layers->fs, parent, false);

	if (dentry_is(at, S_IFDIR) && S_ISDIR(node->mode))
		at = rootfs_child(&layers->fs, at, node->name);
	return dentry_is(at, S_IFLNK);
}

int layers_add_node(struct layers *layers, const char *parent, const struct node *node,
		    struct error *err)
{
	struct deferred deferred = { .node = node, .line = layers->fs.from.line };

	if (!meets_symlink(layers, parent, node))
		return place(layers, parent, node, err);
	deferred.parent = arena_string(&layers->fs.arena, parent);
	return deferred.parent && array_push(&layers->deferred, deferred) == 0 ? 0
									       : error_memory(err);
}

int layers_end_source(struct layers *layers, struct error *err)
{
	int r = 0;

	layers->fs.from.through_symlink = true;
	for (size_t i = 0; r == 0 && i < layers->deferred.count; i++) {
		const struct deferred *deferred = &layers->deferred.items[i];

		layers->fs.from.line = deferred->line;
		r = place(layers, deferred->parent, deferred->node, err);
	}
	layers->deferred.count = 0;
	return r;
}

int layers_note_early(struct layers *layers, struct dentry *dentry, struct error *err)
{
	if (!dentry->is_early && array_push(&layers->early, dentry) < 0)
		return error_memory(err);
	dentry->is_early = true;
	return 0;
}
