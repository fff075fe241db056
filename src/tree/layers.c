/* Merging directories and lists into the model. */
#include "tree/layers.h"

#include <stdio.h>
#include <string.h>

struct line_text {
	char text[16];
};

void layers_init(struct layers *layers, struct tree *tree, const struct recipe *recipe)
{
	*layers =
		(struct layers){ tree, recipe, .implied = { .name = "", .mode = S_IFDIR | 0755 } };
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
	rootfs_cleanup(&layers->fs);
}

static struct line_text line_of(const struct author *author)
{
	struct line_text line = { "" };

	if (author->line)
		snprintf(line.text, sizeof(line.text), ":%u", author->line);
	return line;
}

int layers_conflict(const struct layers *layers, const char *name, const char *problem,
		    const struct dentry *other, struct error *err)
{
	const struct author *author = &layers->fs.author;
	char path[NEWC_NAMESIZE_MAX];

	dentry_path(other, path);
	return error_set(err, -EEXIST, "%s%s: %s %s (%s, from %s%s); remove one of the two",
			 author->label, line_of(author).text, name, problem, path,
			 other->author.label, line_of(&other->author).text);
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
		existing->author = layers->fs.author;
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
	       (!inode->holds_sealed && inode->newest_layer != layers->fs.author.layer);
}

int layers_add_node(struct layers *layers, const char *parent, const struct node *node,
		    struct error *err)
{
	struct dentry *folder = &layers->fs.root, *existing;
	int r = reach_folder(layers, &folder, parent);

	if (r == -ENOMEM)
		return error_memory(err);
	if (r < 0)
		return conflict(layers, parent, node, "lies below what is not a folder", folder,
				err);
	if (layers->fs.dentries.count > ENTRIES_MAX)
		return error_set(err, -E2BIG, "%s: makes more than %d entries",
				 layers->fs.author.label, ENTRIES_MAX);
	existing = rootfs_child(&layers->fs, folder, node->name);
	if (existing && S_ISDIR(node->mode))
		r = merge_folder(layers, existing, node);
	else if (existing && !can_replace(layers, existing))
		return conflict(layers, parent, node, "cannot replace a folder that is not empty",
				existing, err);
	if (r == 0 && !rootfs_create(&layers->fs, folder, node->name, node))
		r = -ENOMEM;
	return r < 0 ? error_memory(err) : 0;
}

int layers_note_early(struct layers *layers, struct dentry *dentry, struct error *err)
{
	if (!dentry->is_early && array_push(&layers->early, dentry) < 0)
		return error_memory(err);
	dentry->is_early = true;
	return 0;
}
