/* What the merging of items, members and needs has in common. */
#include "tree/merger.h"

int tree_conflict(const struct provenance *by, const char *name, const char *problem,
		  const struct binding *other, struct error *err)
{
	char path[NEWC_NAMESIZE_MAX];

	dentry_path(other->dentry, path);
	/* "%.0u" prints nothing for 0, the line of what is not from a list. */
	return error_set(err, -EEXIST, "%s%s%.0u: %s %s (%s, from %s%s%.0u); remove one of the two",
			 by->label, by->line ? ":" : "", by->line, name, problem, path,
			 other->from.label, other->from.line ? ":" : "", other->from.line);
}

int tree_conflict_unless_flat(const struct provenance *by, const char *name, const char *problem,
			      const struct binding *other, struct error *err)
{
	int r = tree_conflict(by, name, problem, other, err);

	return error_set(err, r, "%s, or use --flatten", error_message(err));
}

int merger_note_replacement(struct merger *merger, const struct dentry *existing)
{
	struct replacement replacement = { .folder = binding_of(existing), .by = merger->fs->from };
	char path[NEWC_NAMESIZE_MAX];

	if (existing->inode->children == 0)
		return 0;
	dentry_path(existing, path);
	diagnose_warning(merger->diagnostics, "folder-replaced", path,
			 "%s: %s replaces a folder from %s, and all that is in it",
			 replacement.by.label, path, existing->from.label);
	return array_push(&merger->tree->replacements, replacement) < 0 ? error_memory(merger->err)
									: 0;
}

struct dentry *merger_add_symlink(struct merger *merger, struct dentry *folder, const char *name,
				  const char *target)
{
	struct node *node = arena_new(&merger->fs->arena, struct node);

	if (!node)
		return NULL;
	*node = (struct node){ .name = "", .mode = S_IFLNK | ACCESSPERMS };
	node_set_mtime(node, 0, merger->recipe->rules);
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
