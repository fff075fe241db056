/* Laying a folder, a list or a tar over the tree. */
#include "tree/merger.h"
#include "tree/unpack.h"

#define HOME_NAME "root"

/* A node, and what it holds if it is a folder on the disk. */
struct arrival {
	const char *parent; /* its folder as its source names it, of `parent_length` bytes */
	size_t parent_length;
	const struct node *node;
	const struct folder *below;
	struct provenance from;
	bool passes; /* as in layer_item */
};

struct placer {
	struct merger *merger;
	struct rootfs *fs;
	/* Names that lead through a symlink wait for all of their layer's symlinks. */
	ARRAY(struct arrival) deferred;
};

static int place_in(struct placer *placer, struct dentry *folder, const struct arrival *arrival);

static int conflict(const struct placer *placer, const struct arrival *arrival, const char *problem,
		    const struct dentry *other)
{
	AUTO_FREE char *parent = strndup(arrival->parent, arrival->parent_length);
	AUTO_FREE char *name = parent ? path_join(parent, arrival->node->name) : NULL;
	struct binding binding = binding_of(other);

	return name ? tree_conflict(&placer->fs->from, name, problem, &binding, placer->merger->err)
		    : error_memory(placer->merger->err);
}

static int defer(struct placer *placer, const struct arrival *arrival)
{
	return array_push(&placer->deferred, *arrival) < 0 ? error_memory(placer->merger->err) : 0;
}

/* Leaves *at at the folder that `path` means, making what is missing. */
static int reach_folder(struct placer *placer, struct dentry **at, const char *path, size_t length)
{
	int r = rootfs_follow(placer->fs, at, path, length, placer->merger->implied);

	return r == 0 && !dentry_is(*at, S_IFDIR) ? -ENOTDIR : r;
}

/* Whichever side has more names stays a graft, so only the other's names get dentries. */
static int fill_folder(struct placer *placer, struct dentry *folder, const struct folder *below)
{
	const struct contents *contents = below ? below->contents : NULL;
	struct arrival arrival = { .from = placer->fs->from, .passes = true };
	bool grafts;
	int r = 0;

	if (!contents || contents->count == 0)
		return 0;
	grafts = contents->count > folder->inode->children;
	if (grafts) {
		rootfs_expand(placer->fs, folder);
		rootfs_graft(placer->fs, folder, below);
	}
	if (grafts && !folder->inode->first)
		return 0;
	arrival.parent = contents->path;
	arrival.parent_length = strlen(contents->path);
	for (size_t i = 0; r == 0 && i < contents->count; i++) {
		const struct dentry *known =
			grafts ? rootfs_find(placer->fs, folder->inode, contents->nodes[i].name)
			       : NULL;

		arrival.node = folder_node(below, i, &arrival.below);
		if (!grafts || known)
			r = place_in(placer, folder, &arrival);
	}
	return r;
}

/* Whether a folder has no more than mkdir gives it, with a umask of 022 or 002. */
static bool is_as_made(const struct node *node)
{
	return (node->mode & ALLPERMS & ~S_IWGRP) == 0755 && node->uid == 0 && node->gid == 0;
}

/* A folder that only passes through an existing one leaves the mode and owner of that alone. */
static int describe_folder(struct placer *placer, struct dentry *folder,
			   const struct arrival *arrival)
{
	const struct node *old = folder->inode->node, *node = arrival->node;
	bool meets = arrival->passes && old != placer->merger->implied &&
		     (folder->parent || placer->merger->tree->has_explicit_root);
	char path[NEWC_NAMESIZE_MAX];

	if (meets && is_as_made(node) && (old->mode != node->mode || old->uid || old->gid)) {
		struct node kept = { .name = "",
				     .mode = old->mode,
				     .uid = old->uid,
				     .gid = old->gid,
				     .mtime = node->mtime };

		node = arena_copy(&placer->fs->arena, &kept, sizeof(kept));
	} else if (meets && old->mode & S_IXOTH && old->mode & ~node->mode & S_IRWXO &&
		   dentry_path(folder, path)) {
		diagnose_warning(placer->merger->diagnostics, "folder-closed", path,
				 "%s: closes /%s, which was open to all: %04o becomes %04o",
				 placer->fs->from.label, path, old->mode & ALLPERMS,
				 node->mode & ALLPERMS);
	}
	folder->inode->node = node ?: old;
	folder->from = placer->fs->from;
	return node ? 0 : error_memory(placer->merger->err);
}

/* Whether two names of one source meet. A line may override what a graft brings by that name. */
static bool is_reached_twice(const struct placer *placer, const struct arrival *arrival,
			     const struct dentry *existing)
{
	const struct provenance *now = &placer->fs->from, *before = &existing->from;
	bool may_be_overridden = existing->inode->node == placer->merger->implied ||
				 (before->is_graft && before->line != now->line);

	if (!now->through_symlink || before->layer != now->layer)
		return false;
	return !may_be_overridden || (!before->through_symlink && !S_ISDIR(arrival->node->mode));
}

static int override(struct placer *placer, struct dentry *folder, const struct arrival *arrival,
		    const struct dentry *existing)
{
	struct dentry *made;
	int r;

	if (existing && existing->inode->children > 0 &&
	    existing->inode->newest_layer == placer->fs->from.layer)
		return conflict(placer, arrival, "cannot replace a folder that is not empty",
				existing);
	if (existing && is_reached_twice(placer, arrival, existing)) {
		if (node_is_alike(existing->inode->node, arrival->node))
			return 0;
		return conflict(placer, arrival,
				"leads through a symlink to another name of this source", existing);
	}
	r = existing ? merger_note_replacement(placer->merger, existing) : 0;
	if (r < 0)
		return r;
	made = rootfs_create(placer->fs, folder, arrival->node->name, arrival->node);
	return made ? fill_folder(placer, made, arrival->below) : error_memory(placer->merger->err);
}

static int place_in(struct placer *placer, struct dentry *folder, const struct arrival *arrival)
{
	struct dentry *existing = rootfs_child(placer->fs, folder, arrival->node->name);
	struct dentry *target = folder;
	bool is_folder = S_ISDIR(arrival->node->mode);
	int r = merger_check_limits(placer->merger);

	if (r < 0)
		return r;
	if (is_folder && dentry_is(existing, S_IFDIR))
		return describe_folder(placer, existing, arrival)
			       ?: fill_folder(placer, existing, arrival->below);
	if (!is_folder || !dentry_is(existing, S_IFLNK))
		return override(placer, folder, arrival, existing);
	if (!placer->fs->from.through_symlink)
		return defer(placer, arrival);
	r = reach_folder(placer, &target, existing->name, strlen(existing->name));
	if (r == -ENOMEM)
		return error_memory(placer->merger->err);
	return r == 0 ? fill_folder(placer, target, arrival->below)
		      : override(placer, folder, arrival, existing);
}

static int place(struct placer *placer, const struct arrival *arrival)
{
	struct dentry *folder = &placer->fs->root;
	int r = reach_folder(placer, &folder, arrival->parent, arrival->parent_length);

	if (r == -ENOMEM)
		return error_memory(placer->merger->err);
	return r < 0 ? conflict(placer, arrival, "lies below what is not a folder", folder)
		     : place_in(placer, folder, arrival);
}

/* The `.` of a plain tar is mostly the folder in which someone has happened to pack it. */
static bool suits_root(const struct node *node)
{
	return node->uid == 0 && node->gid == 0 && (node->mode & 0111) == 0111;
}

static int add_item(struct placer *placer, const struct layer_item *item)
{
	struct rootfs *fs = placer->fs;
	struct arrival arrival = {
		.parent = item->name,
		.parent_length = path_name(item->name) - item->name,
		.node = item->node,
		.below = item->below,
		.passes = item->passes,
	};

	fs->from.line = item->line;
	fs->from.is_graft = item->below != NULL;
	arrival.from = fs->from;
	if (*item->name)
		return dentry_is(rootfs_reach(fs, arrival.parent, arrival.parent_length), S_IFLNK)
			       ? defer(placer, &arrival)
			       : place(placer, &arrival);
	if (item->node && (!item->passes || suits_root(item->node))) {
		if (describe_folder(placer, &fs->root, &arrival) < 0)
			return -ENOMEM;

		placer->merger->tree->has_explicit_root = true;
	}
	return fill_folder(placer, &fs->root, item->below);
}

/* An image without /root leaves the kernel's, which a layer over that may only pass through. */
static int keep_kernels_home(struct placer *placer, const struct layer *layer)
{
	const struct node *kernels = builtin_folder_above(HOME_NAME "/");
	struct dentry *home = rootfs_child(placer->fs, &placer->fs->root, HOME_NAME);
	struct arrival arrival = { .node = home ? home->inode->node : NULL, .passes = true };

	if (!arrival.node || !S_ISDIR(arrival.node->mode) || !is_as_made(arrival.node))
		return 0;
	array_each(item, &layer->items)
		if (!item->passes && strcmp(item->name, HOME_NAME) == 0)
			return 0;
	home->inode->node = kernels;
	return describe_folder(placer, home, &arrival);
}

int merge_items(struct merger *merger, const struct layer *layer)
{
	struct placer placer = { .merger = merger, .fs = merger->fs };
	struct rootfs *fs = merger->fs;
	bool lacks_home = merger->tree->stack->layers.items[0].initramfs &&
			  !rootfs_child(fs, &fs->root, HOME_NAME);
	int r = merge_removals(merger, layer);

	for (size_t i = 0; r == 0 && i < layer->items.count; i++)
		r = add_item(&placer, &layer->items.items[i]);
	for (size_t i = 0; r == 0 && i < placer.deferred.count; i++) {
		merger->fs->from = placer.deferred.items[i].from;
		merger->fs->from.through_symlink = true;
		r = place(&placer, &placer.deferred.items[i]);
	}
	free(placer.deferred.items);
	return r == 0 && lacks_home ? keep_kernels_home(&placer, layer) : r;
}
