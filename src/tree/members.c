/*
 * Laying an initramfs over the tree. Among themselves its members follow the kernel's rules.
 * Towards earlier layers they follow those of any other source.
 */
#include "base/text.h"
#include "tree/merger.h"
#include "tree/unpack.h"

struct member_merger {
	struct merger *merger;
	struct rootfs *fs;
	struct route *route;
	struct unpack unpack;
	dentry_array trail;
	struct table passed; /* the inodes in route->passed */
	bool has_followed;   /* the member in hand has led through a symlink */
};

static bool is_earlier(const struct rootfs *fs, const struct dentry *dentry)
{
	return dentry && dentry->parent && dentry->from.layer != fs->from.layer;
}

/* The planner can put nothing in the place of a folder that a forwarded image has filled. */
static int note_entered(struct member_merger *members, const struct inode *folder)
{
	return members->unpack.flattens
		       ? 0
		       : set_add(&members->merger->tree->entered, (uintptr_t)folder);
}

/* Records that this image has to be flattened if the name is removed. `dentry` may be NULL. */
static void mark(struct member_merger *members, struct dentry *dentry)
{
	struct rootfs *fs = members->fs;
	struct image_mark *made;

	if (!dentry || !members->merger->may_remove || members->unpack.flattens ||
	    (dentry->images && dentry->images->layer == fs->from.layer))
		return;
	made = arena_new(&fs->arena, struct image_mark);
	fs->lacks_memory |= !made;
	if (!made)
		return;
	*made = (struct image_mark){ .layer = fs->from.layer, .next = dentry->images };
	dentry->images = made;
}

/* Notes the folders and symlinks on a member's way that this initramfs does not make for itself. */
static int note_trail(struct member_merger *members)
{
	array_each(passed, &members->trail) {
		struct dentry *dentry = *passed;
		bool is_borrowed = (dentry_is(dentry, S_IFDIR) || dentry_is(dentry, S_IFLNK)) &&
				   (is_earlier(members->fs, dentry) ||
				    dentry->inode->node == members->merger->implied);

		mark(members, dentry);
		members->has_followed |= dentry_is(dentry, S_IFLNK);
		if (is_borrowed && !set_has(&members->passed, (uintptr_t)dentry->inode) &&
		    (set_add(&members->passed, (uintptr_t)dentry->inode) < 0 ||
		     array_push(&members->route->passed, binding_of(dentry)) < 0 ||
		     note_entered(members, dentry->folder) < 0))
			return -ENOMEM;
	}
	members->trail.count = 0;
	return 0;
}

/*
 * Makes the missing folders of an early file, since the early reader needs none, or a folder that
 * the kernel has of its own. Returns whether it made any.
 */
static bool imply_folder(struct member_merger *members, const struct cpio_member *member)
{
	const struct node *builtin = builtin_folder_above(member->name);
	struct rootfs *fs = members->fs;
	struct dentry *at = &fs->root;

	if (member_is_early(member))
		return rootfs_follow(fs, &at, member->name, path_name(member->name) - member->name,
				     members->merger->implied) == 0;
	return builtin && !rootfs_child(fs, at, builtin->name) &&
	       rootfs_create(fs, at, builtin->name, builtin);
}

static int note_unplaced(struct member_merger *members, const struct cpio_member *member,
			 enum fate fate, const struct dentry *symlink)
{
	struct unplaced unplaced = { .member = member, .fate = fate };

	if (symlink)
		unplaced.symlink = binding_of(symlink);
	return array_push(&members->route->unplaced, unplaced) < 0
		       ? error_memory(members->merger->err)
		       : 0;
}

/* Frees the name of what an earlier layer gave it, so that nothing else changes with it. */
static int make_way(struct member_merger *members, const struct cpio_member *member,
		    struct unpack_step *step)
{
	struct binding existing = binding_of(step->existing);
	int r;

	if (unpack_strikes_folder(step) ||
	    (unpack_drops(step->fault) && step->fault != UNPACK_OVER_FOLDER &&
	     step->fault != UNPACK_SLASH_OVER_OTHER))
		return tree_conflict(&members->fs->from, member->name,
				     unpack_fault_text(step->fault), &existing,
				     members->merger->err);
	if (step->existing == step->folder ||
	    (S_ISDIR(member->header.mode) && dentry_is(step->existing, S_IFDIR)))
		return 0;
	r = merger_note_replacement(members->merger, step->existing);
	rootfs_unlink(TAKE(step->existing));
	step->fault = UNPACK_FINE;
	return r;
}

static void remark_on(const struct member_merger *members, const struct cpio_member *member,
		      enum unpack_fault fault)
{
	const struct merger *merger = members->merger;
	const char *label = merger->fs->from.label;
	const char *name = member->name + (text_starts_with(member->name, "./") ? 2 : 0);

	if (fault != UNPACK_FINE)
		diagnose_warning(merger->diagnostics, "entry-fault", name, "%s: %s %s", label, name,
				 unpack_fault_text(fault));
	if (fault != UNPACK_FINE || members->unpack.flattens)
		return;
	if (name != member->name && S_ISREG(member->header.mode) && newc_is_early(name))
		diagnose_warning(merger->diagnostics, "not-loaded-early", member->name,
				 "%s: %s is not found early, because of its ./; pack it without, "
				 "give its folder, or use --flatten",
				 label, member->name);
}

/* A root that is there only as a filler, or for want of any other, yields to one that was meant. */
static bool takes_effect(struct tree *tree, const struct cpio_member *member,
			 const struct unpack_step *step)
{
	if (step->fault != UNPACK_FINE || step->existing != &tree->fs.root)
		return true;
	if (member_is_filler(member))
		return !tree->has_explicit_root;
	tree->has_explicit_root = true;
	tree->fs.root.from = tree->fs.from;
	return true;
}

static int apply(struct member_merger *members, const struct cpio_member *member,
		 struct unpack_step *step, bool lacked_folder)
{
	struct merger *merger = members->merger;
	struct binding replaced = { 0 };
	struct dentry *made;
	/* What a final slash keeps from being replaced is left alone. */
	bool is_spared = step->fault == UNPACK_FINAL_SLASH && !unpack_strikes_folder(step);

	if (is_earlier(members->fs, step->existing) && !is_spared) {
		replaced = binding_of(step->existing);
		if (make_way(members, member, step) < 0)
			return merger->err->code;
	}
	if (unpack_apply(&members->unpack, member, step, &made) < 0 ||
	    (made && made->folder && note_entered(members, made->folder) < 0))
		return error_memory(merger->err);
	mark(members, made);
	if (made)
		made->from.through_symlink |= members->has_followed;
	remark_on(members, member, step->fault);
	if (unpack_drops(step->fault)) {
		merger->tree->stack->layers.items[members->fs->from.layer - 1].drops_members = true;
		return note_unplaced(members, member, FATE_DROPPED, NULL);
	}
	if (step->symlink)
		return note_unplaced(members, member, FATE_BEHIND, NULL);
	if (!made || !member_is_early(member))
		return 0;
	if (lacked_folder && member->packed)
		diagnose_warning(
			merger->diagnostics, "not-loaded-early", member->name,
			"%s: %s is not found early, since it is compressed; --flatten would "
			"move it",
			members->fs->from.label, member->name);
	return early_note_member(merger,
				 (struct early_file){ .dentry = made,
						      .member = member,
						      .lacked_folder = lacked_folder },
				 &replaced);
}

static int add_member(struct member_merger *members, const struct cpio_member *member)
{
	const struct newc_header *header = &member->header;
	struct unpack_step step;
	bool lacked_folder;

	members->has_followed = false;
	unpack_foresee(&members->unpack, member, &step);
	lacked_folder =
		step.fault == UNPACK_NO_PARENT && !step.existing && imply_folder(members, member);
	if (lacked_folder)
		unpack_foresee(&members->unpack, member, &step);
	if (note_trail(members) < 0)
		return error_memory(members->merger->err);
	mark(members, step.existing);
	if (step.fault == UNPACK_KILLS_SYMLINK && is_earlier(members->fs, step.existing))
		return note_unplaced(members, member, FATE_THROUGH, step.existing);
	if (step.existing && is_earlier(members->fs, step.symlink) && !member->packed) {
		const struct node *behind = step.existing->inode->node;

		if (header->mode == behind->mode && header->uid == behind->uid &&
		    header->gid == behind->gid)
			return note_unplaced(members, member, FATE_THROUGH, step.symlink);
	}
	return takes_effect(members->merger->tree, member, &step)
		       ? apply(members, member, &step, lacked_folder)
		       : 0;
}

int merge_members(struct merger *merger, const struct initramfs *initramfs, struct route *route)
{
	struct member_merger members = {
		.merger = merger,
		.fs = merger->fs,
		.route = route,
		.unpack = { .fs = merger->fs,
			    .image = initramfs_data(initramfs),
			    .flattens = initramfs->is_flattened },
	};
	int r = 0;

	merger->fs->trail = &members.trail;
	for (size_t i = 0; r == 0 && i < initramfs->members.count; i++) {
		r = add_member(&members, &initramfs->members.items[i]);
		if (r == 0)
			r = merger_check_limits(merger);
	}
	merger->fs->trail = NULL;
	free(members.trail.items);
	table_cleanup(&members.passed);
	unpack_cleanup(&members.unpack);
	return r;
}
