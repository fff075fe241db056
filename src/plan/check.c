/* Unpacks a finished plan into a new model, so that a planner's mistake is never a wrong image. */
#include "plan/planner.h"

struct checker {
	const struct plan *plan;
	const struct tree *tree;
	struct rootfs kernel;
	struct unpack unpack;
	bool is_early_reach;
	struct table loaded; /* the node that the early reader found, by dentry */
	size_t grafted;      /* entries that meet nothing, and so are only counted */
	struct error *err;
};

static void checker_cleanup(struct checker *checker)
{
	table_cleanup(&checker->loaded);
	unpack_cleanup(&checker->unpack);
	rootfs_cleanup(&checker->kernel);
}

static int fail(const struct checker *checker, const char *name, const char *outcome)
{
	return error_set(checker->err, -ENOTRECOVERABLE,
			 "these sources cannot be joined into one image: /%s would %s", name,
			 outcome);
}

static int fail_at(const struct checker *checker, const struct dentry *dentry, const char *outcome)
{
	char path[NEWC_NAMESIZE_MAX];

	dentry_path(dentry, path);
	fail(checker, path, outcome);
	return dentry->from.label
		       ? error_context(checker->err, -ENOTRECOVERABLE, "%s", dentry->from.label)
		       : -ENOTRECOVERABLE;
}

static int note_loaded(struct checker *checker, const struct cpio_member *member,
		       const struct dentry *made)
{
	const struct node *loaded;

	if (!checker->is_early_reach || !made || !member_is_early(member))
		return 0;
	loaded = table_find(&checker->loaded, (uintptr_t)made, NULL, NULL);
	if (!loaded)
		return table_add(&checker->loaded, (uintptr_t)made, (void *)made->inode->node) < 0
			       ? error_memory(checker->err)
			       : 0;
	if (newc_is_acpi_table(member->name) && member->header.nlink > 1 &&
	    member->header.size > 0 && !node_is_alike(loaded, made->inode->node))
		return fail(checker, member->name,
			    "be loaded in its old version too, which is a hard link and cannot be "
			    "cut out");
	return 0;
}

static int unpack_entries(struct checker *checker, const struct part *part)
{
	const struct entry *entries = &checker->plan->entries.items[part->first];
	struct modelled_entry modelled;
	struct dentry *made;

	for (const struct entry *entry = entries; entry < entries + part->count; entry++) {
		checker->grafted += (entry->flags & ENTRY_GRAFTED) != 0;
		if (entry->flags & ENTRY_GRAFTED)
			continue;
		model_foresee(&checker->kernel, entry, &modelled);
		if (modelled.step.fault != UNPACK_FINE &&
		    modelled.step.fault != UNPACK_OVER_BUILTIN)
			return fail(checker, modelled.name, "not replace what has its name");
		if (model_apply(&checker->kernel, entry, &modelled, &made) < 0)
			return error_memory(checker->err);
		if (note_loaded(checker, &modelled.member, made) < 0)
			return checker->err->code;
	}
	if (part->count > 0 && checker->unpack.links.count > 0)
		return fail(checker, entry_name(entries, modelled.name),
			    "follow an archive that has no trailer");
	unpack_cleanup(&checker->unpack);
	return 0;
}

static int unpack_members(struct checker *checker, const struct part *part)
{
	if (part->is_root_stream && !checker->tree->has_explicit_root)
		checker->kernel.root_inode.node = checker->tree->fs.root_inode.node;
	checker->unpack.image = part->image;

	for (uint32_t i = part->first; i < part->first + part->count; i++) {
		const struct cpio_member *member = &part->initramfs->members.items[i];
		struct unpack_step step;
		struct dentry *made;

		unpack_foresee(&checker->unpack, member, &step);
		if (unpack_apply(&checker->unpack, member, &step, &made) < 0)
			return error_memory(checker->err);
		if (note_loaded(checker, member, made) < 0)
			return checker->err->code;
	}
	return 0;
}

static int count_names(void *count, const struct contents *contents)
{
	*(size_t *)count += contents->count;
	return 0;
}

/* The names of a folder's graft that have no dentry, and all below those. */
static size_t count_grafted(const struct rootfs *fs, const struct inode *folder)
{
	const struct contents *contents = folder->graft ? folder->graft->contents : NULL;
	size_t count = inode_count_grafted(folder);

	for (size_t i = 0; contents && i < contents->folders.count; i++)
		if (!rootfs_find(fs, folder, contents->nodes[contents->folders.items[i]].name))
			folder_each_contents(&folder->graft->children[i], count_names, &count);
	return count;
}

static bool has_name(const struct rootfs *fs, const struct inode *folder, const char *name)
{
	const struct dentry *dentry = rootfs_find(fs, folder, name);

	return dentry && dentry->inode;
}

/* Compares a name, `wanted` in the tree and `there` in the kernel's model, and all below it. */
static int compare(struct checker *checker, const struct dentry *wanted, const struct dentry *there)
{
	const struct rootfs *tree = &checker->tree->fs;
	int r = 0;

	if (!there || !there->inode)
		return fail_at(checker, wanted, "be missing");
	if (wanted->parent ? !node_is_alike(wanted->inode->node, there->inode->node)
			   : !model_has_root(&checker->kernel, checker->tree))
		return fail_at(checker, wanted, "not be that of the last source");
	if (wanted->inode->graft_from.layer > checker->tree->common_layers)
		checker->grafted -= count_grafted(tree, wanted->inode);
	for (const struct dentry *child = there->inode->first; child; child = child->next)
		if (child->inode && !is_builtin(child) &&
		    !has_name(tree, wanted->inode, child->name))
			return fail_at(checker, child,
				       "be there, although the sources do not have it");
	for (const struct dentry *child = wanted->inode->first; r == 0 && child;
	     child = child->next)
		if (child->inode)
			r = compare(checker, child,
				    rootfs_find(&checker->kernel, there->inode, child->name));
	return r;
}

static int compare_early(struct checker *checker)
{
	array_each(file, &checker->tree->early) {
		const struct dentry *there = rootfs_counterpart(&checker->kernel, file->dentry);
		const struct node *loaded =
			table_find(&checker->loaded, (uintptr_t)there, NULL, NULL);

		if (!loaded || !node_is_alike(loaded, file->node))
			return fail_at(checker, file->dentry, "not be loaded early");
		table_remove(&checker->loaded, (uintptr_t)there, (void *)loaded);
	}
	array_each(dentry, &checker->kernel.dentries)
		if (table_find(&checker->loaded, (uintptr_t)*dentry, NULL, NULL)) {
			char path[NEWC_NAMESIZE_MAX];

			dentry_path(*dentry, path);
			return fail(
				checker, path,
				"still be loaded early, from a hard link that cannot be cut out");
		}

	return 0;
}

int plan_check(const struct plan *plan, const struct tree *tree, const struct plan_options *options,
	       struct error *err)
{
	AUTO(checker)
	struct checker checker = { .plan = plan, .tree = tree, .is_early_reach = true, .err = err };
	int r;

	checker.unpack.fs = &checker.kernel;
	r = model_begin(&checker.kernel, tree) < 0 ? error_memory(err) : 0;
	for (size_t i = 0; r == 0 && i < plan->parts.count; i++) {
		const struct part *part = &plan->parts.items[i];

		checker.is_early_reach &= !part_codec(part, options->codec);
		r = part->kind == PART_ENTRIES ? unpack_entries(&checker, part)
					       : unpack_members(&checker, part);
	}
	if (r == 0)
		r = compare(&checker, &tree->fs.root, &checker.kernel.root);
	if (r == 0 && checker.grafted != 0)
		return fail(&checker, "", "not have each name of the source folders once");
	return r < 0 ? r : compare_early(&checker);
}
