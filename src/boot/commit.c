/*
 * The order in which the files of a stage get their names. After each step, the entry names a
 * kernel and an image that are whole and belong together. A kernel never replaces another, and the
 * backup comes before the image, so that the previous image always has a name.
 */
#include "boot/stager.h"
#include "publish/durable.h"

static int commit(struct stager *stager, const struct staged_file *file)
{
	return transaction_commit(&stager->transaction, file->prepared.file, stager->err);
}

/* The files that it names reach the disk before it. */
static int commit_entry(struct stager *stager, const struct staged_file *entry)
{
	int r = entry->prepared.file ? transaction_flush(&stager->transaction, stager->err) : 0;

	return r < 0 ? r : commit(stager, entry);
}

/* There is no way back from here, as the old entry would name a file that is gone. */
static int copy_in_place_of_old(struct stager *stager)
{
	struct target *interim = &stager->interim.target, *old = &stager->image.target;
	int r;

	transaction_keep(&stager->transaction);
	if (fstat(stager->image.prepared.fd, &interim->st) < 0)
		return error_errno(stager->err, "%s", interim->label);
	r = durable_remove(stager->folder, path_name(old->path), !stager->save->no_sync);
	old->exists = false;
	return r < 0 ? error_cause(stager->err, r, "%s: cannot remove it", old->label)
		     : stager_prepare_copy(stager, interim);
}

/* Replacing the image first would give it the old kernel, and the entry first the old image. */
static int commit_by_detour(struct stager *stager)
{
	int r;

	stager->image.prepared.file->target = &stager->interim.target;
	r = commit(stager, &stager->image);
	if (r == 0)
		r = commit_entry(stager, &stager->interim_entry);
	if (r == 0)
		r = transaction_flush(&stager->transaction, stager->err);
	if (r == 0 && !stager->interim.prepared.file)
		r = copy_in_place_of_old(stager);
	return r < 0 ? r : commit(stager, &stager->interim);
}

static int commit_all(struct stager *stager)
{
	int r = commit(stager, &stager->kernel);

	if (r == 0)
		r = commit(stager, &stager->backup);
	if (r == 0)
		r = stager->takes_detour ? commit_by_detour(stager)
					 : commit(stager, &stager->image);
	return r < 0 ? r : commit_entry(stager, &stager->entry);
}

/* No entry names these any more. */
static void tidy(const struct stager *stager)
{
	bool syncs = !stager->save->no_sync;

	if (stager->takes_detour || stager->interim.target.exists)
		durable_remove(stager->folder, path_name(stager->interim.path), syncs);
	if (!stager->options->keeps_backup)
		kernel_remove_others(stager->folder, path_name(stager->image.target.path),
				     path_name(stager->kernel_place.path), syncs);
}

int stager_commit(struct stager *stager)
{
	const char *label = stager->image.target.label;
	int r;
	SIGNALS_HELD;

	r = commit_all(stager);
	if (r < 0 && transaction_undo(&stager->transaction))
		return error_context(stager->err, r, "%s is not staged", label);
	if (r < 0)
		return error_context(stager->err, r,
				     "%s is partly staged, and fit to boot; stage it again", label);
	r = transaction_flush(&stager->transaction, stager->err);
	if (r < 0)
		return error_context(stager->err, r, "%s is staged, but GRUB may not find it",
				     label);
	if (stager->options->entry.kernel)
		tidy(stager);
	return 0;
}
