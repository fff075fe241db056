/* Turning names of the model into the entries of a segment. */
#include <string.h>

#include "merge/layers.h"

#define PATHS_SIZE_MAX (768 * MIB)

static int find_path(struct layers *layers, struct dentry *dentry, struct error *err)
{
	char path[NEWC_NAMESIZE_MAX];
	const char *problem = NULL;

	if (dentry->path)
		return 0;
	if (layers->tree->arena.size > PATHS_SIZE_MAX)
		return error_set(err, -E2BIG, "%s: makes more than 768 MiB of names and entries",
				 dentry->from.label);
	if (!dentry_path(dentry, path))
		problem = "is longer than 4095 bytes, and the kernel would drop it";
	else if (strcmp(path, NEWC_TRAILER) == 0)
		problem = "ends a cpio archive";
	if (problem)
		return error_set(err, -EINVAL, "%s: with symlinks followed, the name of %s %s",
				 dentry->from.label, dentry->name, problem);
	dentry->path = arena_string(&layers->tree->arena, path);
	return dentry->path ? 0 : error_memory(err);
}

/* The entry for `node` under the dentry's name. The model's own nodes do not outlive it. */
static int add_entry(struct layers *layers, struct dentry *dentry, const struct node *node,
		     entry_array *entries, struct error *err)
{
	struct node *kept = plan_keep_node(layers->tree, node);
	int r = find_path(layers, dentry->parent, err);

	if (r == 0)
		r = find_path(layers, dentry, err);
	if (r < 0)
		return r;
	if (!kept)
		return error_memory(err);
	kept->name = path_name(dentry->path);
	return array_push(entries, entry_of(dentry->parent->path, kept)) < 0 ? error_memory(err)
									     : 0;
}

int layers_add_guard(struct layers *layers, struct dentry *dentry, mode_t type,
		     entry_array *entries, struct error *err)
{
	struct node guard = { .mode = type == S_IFIFO ? S_IFSOCK : S_IFIFO };
	int r = add_entry(layers, dentry, &guard, entries, err);

	if (r == 0)
		array_last(entries)->flags |= ENTRY_GUARD;
	return r;
}

/* Over a name of the same type the kernel writes in place, and keeps a device's numbers. */
static bool needs_guard(const struct dentry *dentry)
{
	const struct inode *beneath = dentry->beneath;
	mode_t type = beneath ? beneath->node->mode & S_IFMT : 0;

	if (!beneath || beneath == dentry->inode || !dentry_is(dentry, type) || type == S_IFDIR ||
	    type == S_IFLNK)
		return false;
	return type == S_IFCHR || type == S_IFBLK || beneath->was_linked;
}

static int choose_folders_above(struct layers *layers, dentry_array *chosen)
{
	unsigned choice = ++layers->choices;

	array_each(dentry, chosen)
		(*dentry)->chosen = choice;
	for (size_t i = 0; i < chosen->count; i++) {
		struct dentry *parent = chosen->items[i]->parent;

		if (!parent->parent || parent->chosen == choice)
			continue;
		parent->chosen = choice;
		if (array_push(chosen, parent) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp((*(struct dentry *const *)a)->path, (*(struct dentry *const *)b)->path);
}

int layers_entries_for(struct layers *layers, dentry_array *chosen, entry_array *entries,
		       struct error *err)
{
	int r = choose_folders_above(layers, chosen) < 0 ? error_memory(err) : 0;

	for (size_t i = 0; r == 0 && i < chosen->count; i++)
		r = find_path(layers, chosen->items[i], err);
	if (r == 0)
		array_sort(chosen, compare_paths);
	for (size_t i = 0; r == 0 && i < chosen->count; i++) {
		struct dentry *dentry = chosen->items[i];
		const struct node *node = dentry->inode->node;

		if (needs_guard(dentry))
			r = layers_add_guard(layers, dentry, node->mode & S_IFMT, entries, err);
		if (r == 0)
			r = add_entry(layers, dentry, node, entries, err);
	}
	return r;
}

void dentry_seal(struct dentry *dentry)
{
	dentry->beneath = dentry->inode;
	dentry->inode->is_sealed = true;
	dentry->inode->was_linked |=
		dentry->inode->links > 1 || dentry->inode->node->flags & NODE_LINKED;
	if (dentry->folder)
		dentry->folder->holds_sealed = true;
}

int layers_seal(struct layers *layers, struct error *err)
{
	AUTO(array) dentry_array fresh = { 0 };
	int r;

	array_each(dentry, &layers->fs.dentries)
		if (dentry_is_alive(*dentry) && !(*dentry)->inode->is_sealed &&
		    array_push(&fresh, *dentry) < 0)
			return error_memory(err);
	if (array_push(&layers->rounds, ((struct round){ .keeps_early = layers->keeps_early })) < 0)
		return error_memory(err);
	r = layers_entries_for(layers, &fresh, &array_last(&layers->rounds)->entries, err);
	for (size_t i = 0; r == 0 && i < fresh.count; i++) {
		struct dentry *dentry = fresh.items[i];

		dentry_seal(dentry);
		if (!dentry_is(dentry, S_IFREG) || !newc_is_early(dentry->path))
			continue;
		layers->has_late_early |= layers->rounds.count > 1;
		r = layers_note_early(layers, dentry, err);
	}
	return r;
}
