/* Laying a base image over the model, and mending what its unpacking would break. */
#include "tree/layers.h"
#include "tree/unpack.h"

static bool is_earlier_layers(const struct layers *layers, const struct dentry *dentry)
{
	return dentry && dentry->parent && dentry->author.layer != layers->fs.author.layer;
}

/* The guard goes at the end of the segment before the image. */
static int unlink_first(struct layers *layers, struct unpack_step *step, struct error *err)
{
	struct dentry *dentry = TAKE(step->existing);
	mode_t type = dentry->inode->node->mode & S_IFMT;

	step->fault = UNPACK_FINE;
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
	if (!made || !member_is_early(member))
		return 0;
	layers->has_packed_early |= member->packed;
	layers->has_late_early |= !member->packed && layers->fs.author.layer > 1;
	return member->packed ? 0 : layers_note_early(layers, made, err);
}

int layers_add_image(struct layers *layers, const struct base_image *image, struct error *err)
{
	AUTO(unpack) struct unpack unpack = { &layers->fs, &image->file };
	int r = layers_seal(layers, err);

	if (r < 0)
		return r;
	array_last(&layers->rounds)->image = image;
	for (size_t i = 0; r == 0 && i < image->members.count; i++)
		r = add_member(layers, &unpack, &image->members.items[i], err);
	return r;
}
