/* Laying a base image over the model, and mending what its unpacking would break. */
#include "base/text.h"
#include "merge/layers.h"
#include "merge/unpack.h"

static bool is_earlier_layers(const struct layers *layers, const struct dentry *dentry)
{
	return dentry && dentry->parent && dentry->from.layer != layers->fs.from.layer;
}

/* The guard goes at the end of the segment before the image. */
static int unlink_first(struct layers *layers, struct unpack_step *step, struct error *err)
{
	struct dentry *dentry = TAKE(step->existing);
	mode_t type = dentry->inode->node->mode & S_IFMT;

	step->fault = UNPACK_FINE;
	layers->keeps_early |= dentry->is_early;
	rootfs_unlink(dentry);
	return layers_add_guard(layers, dentry, type, &array_last(&layers->rounds)->entries, err);
}

/* Returns 1 if the member is to be left out. What an image does to itself is its own affair. */
static int mend(struct layers *layers, const struct cpio_member *member, struct unpack_step *step,
		struct error *err)
{
	struct dentry *existing = step->existing;

	if (!is_earlier_layers(layers, existing))
		return 0;
	if (member->packed && existing->is_early)
		return layers_conflict(
			layers, member->name,
			"is compressed, so the kernel would still load the earlier one", existing,
			err);
	if (step->fault == UNPACK_CHANGES_LINKS || step->fault == UNPACK_KEEPS_DEVICE ||
	    (step->fault == UNPACK_FINE && dentry_is(existing, member->header.mode & S_IFMT) &&
	     existing->inode->was_linked))
		return unlink_first(layers, step, err);
	if (step->fault == UNPACK_KILLS_SYMLINK && !member->packed)
		return array_push(&array_last(&layers->rounds)->cuts, member) < 0
			       ? error_memory(err)
			       : 1;
	if (step->fault == UNPACK_FINE)
		return 0;
	return layers_conflict(layers, member->name, unpack_fault_text(step->fault), existing, err);
}

static void remark_on(const struct layers *layers, const struct cpio_member *member,
		      enum unpack_fault fault)
{
	const char *label = layers->fs.from.label;
	const char *name = member->name + (text_starts_with(member->name, "./") ? 2 : 0);

	if (fault != UNPACK_FINE)
		plan_remark(layers->tree, "%s: %s %s", label, name, unpack_fault_text(fault));
	else if (name != member->name && S_ISREG(member->header.mode) && newc_is_early(name))
		plan_remark(layers->tree, "%s: %s is not found early, because of its ./", label,
			    member->name);
	else if (!member_is_trailer(member) &&
		 rules_exclude(&layers->recipe->rules, name, S_ISDIR(member->header.mode)))
		plan_remark(layers->tree,
			    "%s: %s stays, since --exclude does not reach into an image", label,
			    name);
}

/* An image that is the only source is left as it is. */
static int note_early(struct layers *layers, const struct cpio_member *member, struct dentry *made,
		      struct error *err)
{
	layers->keeps_early |= member->packed || member->header.nlink > 1;
	if (member->packed)
		return 0;
	layers->has_late_early |= layers->fs.from.layer > 1 ||
				  (layers->passed_packed && layers->recipe->sources.count > 1);
	return layers_note_early(layers, made, err);
}

static int add_member(struct layers *layers, struct unpack *unpack,
		      const struct cpio_member *member, struct error *err)
{
	struct unpack_step step;
	struct dentry *made;
	int r;

	unpack_foresee(unpack, member, &step);
	r = mend(layers, member, &step, err);
	if (r != 0)
		return MIN(r, 0);
	if (unpack_apply(unpack, member, &step, &made) < 0)
		return error_memory(err);
	if (made)
		dentry_seal(made);
	remark_on(layers, member, step.fault);
	layers->passed_packed |= member->packed;
	if (rootfs_is_overwhelmed(&layers->fs))
		return error_set(err, -E2BIG, "%s: %s", layers->fs.from.label, ROOTFS_OVERWHELMED);
	return made && member_is_early(member) ? note_early(layers, member, made, err) : 0;
}

int layers_add_image(struct layers *layers, const struct initramfs *image, struct error *err)
{
	AUTO(unpack) struct unpack unpack = { .fs = &layers->fs, .file = &image->file };
	int r = layers_seal(layers, err);

	if (r < 0)
		return r;
	array_last(&layers->rounds)->image = image;
	for (size_t i = 0; r == 0 && i < image->members.count; i++)
		r = add_member(layers, &unpack, &image->members.items[i], err);
	array_last(&layers->rounds)->image_keeps_early = layers->keeps_early;
	return r;
}
