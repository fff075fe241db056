#include "save/stage.h"

#include <fcntl.h>

#include "base/text.h"
#include "copy/compare.h"
#include "save/durable.h"

struct staged_file {
	char *path;
	struct target target;
	struct prepared prepared;
};

struct stager {
	const struct image *source;
	const struct save_options *save;
	const struct stage_options *options;
	struct stage_outcome *outcome;
	struct error *err;

	char *folder_path;
	int folder;

	struct transaction transaction;
	bool wants_freeze;

	struct stage_paths paths;
	struct arena arena;
	struct loader_entry loader_entry;

	/* On a detour, `image` gets the interim name, and interim.prepared gets the image's. */
	bool takes_detour;
	union {
		struct {
			struct staged_file image, backup, kernel, entry, interim, interim_entry;
		};
		struct staged_file files[6];
	};
};

/* Takes `path`, which is NULL for want of memory. */
static int staged_file_find(struct staged_file *file, char *path, struct error *err)
{
	struct stat st;

	file->path = path;
	if (!path)
		return error_memory(err);
	if (lstat(path, &st) < 0)
		return errno == ENOENT ? target_find_file(path, &file->target, err)
				       : error_errno(err, "%s", path);
	/* Debian's initrd.img.old leads to another kernel's image. */
	if (S_ISLNK(st.st_mode))
		return error_set(err, -ELOOP,
				 "%s: is a symlink, and what it leads to is not ours to replace",
				 path);
	return target_find_file(path, &file->target, err);
}

/*
 * Deals with the interim image of an interrupted run. That run may not have flushed the entry that
 * gave the image up, so the flush comes before the removal.
 */
static int clear_interim(struct stager *stager)
{
	const struct loader_entry *entry = &stager->loader_entry;
	struct target *interim = &stager->interim.target;
	int r;

	if (!stager->options->entry.kernel) {
		diagnose_warning(stager->save->diagnostics, "interim-left", interim->label,
				 "%s: an interrupted stage has left this, and its entry may still "
				 "boot it; stage with --kernel and --entry",
				 interim->label);
		return 0;
	}
	if (entry->state == ENTRY_NONE || entry->state == ENTRY_UNREADABLE)
		return error_set(
			stager->err, -EBUSY,
			"%s: an interrupted stage has left this, and %s does not tell whether "
			"it is booted; give the same --entry, or remove it",
			interim->label, entry->path);
	if (stager->save->dry_run)
		return 0;
	r = transaction_flush(&stager->transaction, stager->err);
	if (r == 0 && entry->state != ENTRY_INTERIM)
		interim->exists = durable_remove(stager->folder, path_name(interim->path),
						 !stager->save->no_sync) < 0;
	stager->transaction.is_flushed = false;
	return r;
}

int stager_prepare_image(struct stager *stager, const struct image *source,
			 const struct prepared **result)
{
	struct staged_file *image = &stager->image;
	int r = stager->interim.target.exists ? clear_interim(stager) : 0;

	if (r < 0)
		return r;
	stager->source = source;
	*result = &image->prepared;
	r = image_prepare(source, &image->target, stager->save, &image->prepared, stager->err);
	stager->outcome->room = image->prepared.room;
	if (r == -ENOSPC && stager->loader_entry.state == ENTRY_INTERIM && image->target.exists &&
	    stager->interim.target.exists)
		return error_context(stager->err, r,
				     "the entry boots %s, so %s may be removed to make room",
				     stager->interim.path, image->target.path);
	return r;
}

static struct save_options options_beside(const struct stager *stager)
{
	const struct save_options *save = stager->save;

	return (struct save_options){ .mode.umask = save->mode.umask,
				      .beside = stager->backup.prepared.file
							? "the new image and the backup"
							: "the new image",
				      .no_sync = save->no_sync,
				      .dry_run = save->dry_run,
				      .diagnostics = save->diagnostics };
}

static int prepare_file(const struct stager *stager, struct staged_file *file, char *path,
			const struct image *image, const struct save_options *options)
{
	int r = staged_file_find(file, path, stager->err);

	if (r == 0)
		r = image_prepare(image, &file->target, options, &file->prepared, stager->err);
	fd_cleanup(&file->prepared.fd);
	return r;
}

/* The backup is a copy or a clone, so that the image keeps its name throughout. */
static int prepare_backup(struct stager *stager)
{
	const struct target *target = &stager->image.target;
	const struct prepared *prepared = &stager->image.prepared;
	struct file_image written = prepared_image(prepared, target->label);
	struct save_options options = options_beside(stager);
	AUTO(archive) struct archive old = ARCHIVE_INIT;
	AUTO_FREE char *path = text_join(target->path, BACKUP_SUFFIX);
	int r = archive_open(target->path, &old, stager->err);

	if (r < 0)
		return r;
	/* A change of only the mode or the sharing must not cost the backup that there is. */
	if (path && access(path, F_OK) == 0 && !old.remote &&
	    compare_is_equal(old.file.source.fd,
			     prepared->fd >= 0 ? &written.image : stager->source))
		return 0;
	options.model = target;
	return prepare_file(stager, &stager->backup, TAKE(path), old.image, &options);
}

/* A kernel that is in place may be anyone's, so it is only synced: it may have just been copied. */
static int prepare_kernel(struct stager *stager)
{
	const char *path = stager->loader_entry.kernel_path;
	struct save_options options = options_beside(stager);
	AUTO_CLOSE int fd = -1;

	if (!stager->loader_entry.has_kernel)
		return prepare_file(stager, &stager->kernel, strdup(path),
				    stager->loader_entry.kernel.image, &options);
	stager->kernel.path = strdup(path);
	stager->kernel.prepared.report.unchanged = true;
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0 || !stager->kernel.path)
		return error_errno(stager->err, "%s", path);
	return save_sync(&options, fd, path, stager->err);
}

static int prepare_entry(const struct stager *stager, struct staged_file *file, const char *text)
{
	const char *folder = stager->options->entry.folder, *path = stager->loader_entry.path;
	struct memory_image image = memory_image_of(text, strlen(text));
	struct save_options options = options_beside(stager);
	int r = options.dry_run ? 0 : loader_entry_make_folder(folder);

	if (r < 0)
		return error_cause(stager->err, r, "%s: cannot make this folder", folder);
	if (!options.dry_run || access(folder, F_OK) == 0)
		return prepare_file(stager, file, strdup(path), &image.image, &options);
	file->path = strdup(path);
	file->prepared.report.written = image.image.size;
	return file->path ? 0 : error_memory(stager->err);
}

/* The copy of the new image that a detour needs where a file can have only one name. */
static int prepare_copy(struct stager *stager, const struct target *model)
{
	const struct target *target = &stager->image.target;
	struct file_image copy = prepared_image(&stager->image.prepared, target->label);
	struct save_options options = options_beside(stager);

	copy.image.private_file = stager->source->private_file;
	options.mode = stager->save->mode;
	options.model = model;
	options.force = true;
	options.diagnostics = &(struct diagnostics){ 0 };
	options.is_backdated = stager->save->is_backdated;
	return image_prepare(&copy.image, target, &options, &stager->interim.prepared, stager->err);
}

/* With room for only two images, the copy has to wait until the old one can go. */
static int prepare_second_name(struct stager *stager)
{
	const struct staged_file *image = &stager->image;
	struct publish **second = &stager->interim.prepared.file;
	uint64_t block = clone_block_size(stager->folder), room = room_beside(stager->folder);
	uint64_t size = round_up(image->prepared.report.size, block);
	uint64_t freed =
		image->target.st.st_nlink == 1 ? round_up(image->target.st.st_size, block) : 0;
	int r;

	if (!image->prepared.can_link)
		stager->outcome->interim_bytes = size - MIN(size, freed);
	if (stager->save->dry_run)
		return 0;
	if (image->prepared.can_link) {
		r = publish_new(&image->target, !stager->save->no_sync, second, stager->err);
		return r < 0 ? r : publish_adopt(*second, image->prepared.file, stager->err);
	}
	if (room > size || (room == size && freed == 0))
		return prepare_copy(stager, NULL);
	if (room + freed >= size)
		return 0;
	return error_no_room(stager->err, image->target.label,
			     "a second copy, which changing its kernel takes", size, false,
			     room + freed);
}

static int prepare_loader_files(struct stager *stager)
{
	const struct loader_entry *entry = &stager->loader_entry;
	int r = prepare_kernel(stager);

	stager->takes_detour =
		(entry->state == ENTRY_OTHER_KERNEL || entry->state == ENTRY_UNREADABLE) &&
		!stager->image.prepared.report.unchanged;
	if (r == 0)
		r = prepare_entry(stager, &stager->entry, entry->text);
	if (r == 0 && stager->takes_detour)
		r = prepare_entry(stager, &stager->interim_entry, entry->interim_text);
	return r == 0 && stager->takes_detour ? prepare_second_name(stager) : r;
}

int stager_prepare_others(struct stager *stager)
{
	const struct staged_file *image = &stager->image;
	const struct staged_file *files[STAGE_FILES] = {
		[STAGE_BACKUP] = &stager->backup,
		[STAGE_KERNEL] = &stager->kernel,
		[STAGE_ENTRY] = &stager->entry,
	};
	int r = 0;

	if (stager->options->keeps_backup && image->target.exists &&
	    !image->prepared.report.unchanged)
		r = prepare_backup(stager);
	if (r == 0 && stager->options->entry.kernel)
		r = prepare_loader_files(stager);
	for (size_t i = 0; r == 0 && i < STAGE_FILES; i++) {
		stager->outcome->files[i].report = files[i]->prepared.report;
		if (files[i]->path && !(stager->outcome->files[i].path = strdup(files[i]->path)))
			return error_memory(stager->err);
	}
	return r;
}

static int commit(struct stager *stager, const struct staged_file *file)
{
	return transaction_commit(&stager->transaction, file->prepared.file, stager->err);
}

/* The files that an entry names reach the disk before it does. */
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
		     : prepare_copy(stager, interim);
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

/*
 * Gives the files of a stage their names. After each step, the entry names a kernel and an image
 * that are whole and belong together. A kernel never replaces another, and the backup comes before
 * the image, so that the previous image always has a name.
 */
static int commit_all(struct stager *stager)
{
	int r = commit(stager, &stager->kernel) ?: commit(stager, &stager->backup);

	if (r == 0)
		r = stager->takes_detour ? commit_by_detour(stager)
					 : commit(stager, &stager->image);
	return r < 0 ? r : commit_entry(stager, &stager->entry);
}

/* Removes the interim image and the old kernels, which no entry names any more. */
static void tidy(const struct stager *stager)
{
	bool syncs = !stager->save->no_sync;

	if (stager->takes_detour || stager->interim.target.exists)
		durable_remove(stager->folder, path_name(stager->interim.path), syncs);
	array_each(path, &stager->paths.old_kernels)
		durable_remove(stager->folder, path_name(*path), syncs);
}

static int commit_and_flush(struct stager *stager)
{
	const char *label = stager->image.target.label;
	int r;
	SIGNALS_HELD;

	r = commit_all(stager);
	if (r < 0 && transaction_undo(&stager->transaction))
		return error_context(stager->err, r, "%s is not staged", label);
	stager->outcome->has_replaced = stager->outcome->lacks_flush = true;
	if (r < 0) {
		stager->err->id = "partly-staged";
		return error_context(stager->err, r,
				     "%s is partly staged, and fit to boot; stage it again", label);
	}
	r = transaction_flush(&stager->transaction, stager->err);
	if (r < 0) {
		stager->err->id = "not-flushed";
		return error_context(stager->err, r, "%s is staged, but GRUB may not find it",
				     label);
	}
	stager->outcome->lacks_flush = stager->wants_freeze && !stager->transaction.freezes;
	if (stager->options->entry.kernel)
		tidy(stager);
	return 0;
}

int stager_commit(struct stager *stager)
{
	int r = stager->save->dry_run ? 0 : commit_and_flush(stager);

	stager->outcome->flushed = r == 0 && stager->transaction.freezes;
	if (r == 0 && stager->options->entry.kernel)
		grub_note_unread_entries(stager->options->entry.folder, stager->save->diagnostics);
	return r;
}

void stager_free(struct stager *stager)
{
	if (!stager)
		return;
	for (size_t i = COUNT_OF(stager->files); i-- > 0;) {
		prepared_cleanup(&stager->files[i].prepared);
		target_cleanup(&stager->files[i].target);
		free(stager->files[i].path);
	}
	loader_entry_cleanup(&stager->loader_entry);
	free(stager->paths.old_kernels.items);
	arena_cleanup(&stager->arena);
	fd_cleanup(&stager->folder);
	free(stager->folder_path);
	free(stager);
}

void stage_outcome_cleanup(struct stage_outcome *outcome)
{
	for (size_t i = 0; i < STAGE_FILES; i++)
		free(TAKE(outcome->files[i].path));
}

static int enter_folder(struct stager *stager)
{
	const struct target *target = &stager->image.target;
	const struct stage_options *options = stager->options;
	char *path = stager->folder_path = path_folder(target->path);
	int r = path ? freeze_decide(path, options->freeze, stager->err)
		     : error_memory(stager->err);

	if (r < 0)
		return r;
	if (r > 0 && stager->save->strict && !freeze_is_permitted())
		return error_coded(stager->err, -EPERM, "strict",
				   "%s: not staged: only root can flush its journal, and --strict "
				   "allows no warning of that; run as root, or use --freeze=never",
				   target->label);
	stager->wants_freeze = r > 0;
	stager->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (stager->folder < 0)
		return error_errno(stager->err, "%s: cannot open its folder", target->label);
	stager->transaction = (struct transaction){ .label = path,
						    .folder = stager->folder,
						    .syncs = !stager->save->no_sync,
						    .freezes = r > 0,
						    .diagnostics = stager->save->diagnostics };
	return 0;
}

static int plan_others(struct stager *stager)
{
	const struct loader_entry_request *request = &stager->options->entry;
	struct loader_entry *entry = &stager->loader_entry;
	const char *image = stager->image.target.path;
	int r = staged_file_find(&stager->interim, text_join(image, INTERIM_SUFFIX), stager->err);

	/* Without an entry the interim name is only looked for, so it may be too long. */
	if (r == -ENAMETOOLONG && !request->kernel) {
		error_cleanup(stager->err);
		return 0;
	}
	if (r < 0 || !request->kernel)
		return r;
	r = loader_entry_plan(request, image, entry, stager->save->diagnostics, stager->err);
	stager->paths = (struct stage_paths){ .kernel = entry->kernel_path,
					      .entry = entry->path,
					      .has_kernel_already = entry->has_kernel };
	if (r < 0 || stager->options->keeps_backup)
		return r;
	r = kernel_find_others(stager->folder, image, entry->kernel_path, &stager->arena,
			       &stager->paths.old_kernels);
	return r < 0 ? error_cause(stager->err, r, "%s: cannot read this folder",
				   stager->folder_path)
		     : 0;
}

int stager_new(const char *label, const struct save_options *save,
	       const struct stage_options *options, struct stage_outcome *outcome,
	       struct stager **result, struct error *err)
{
	AUTO(stager) struct stager *stager = malloc(sizeof(*stager));
	int r;

	if (!stager)
		return error_memory(err);
	*stager = (struct stager){ .save = save,
				   .options = options,
				   .outcome = outcome,
				   .err = err,
				   .folder = -1,
				   .loader_entry.kernel = ARCHIVE_INIT };
	for (size_t i = 0; i < COUNT_OF(stager->files); i++)
		stager->files[i] =
			(struct staged_file){ .target = TARGET_INIT, .prepared = PREPARED_INIT };
	r = target_find_file(label, &stager->image.target, err);
	if (r == 0)
		r = enter_folder(stager);
	if (r == 0)
		r = plan_others(stager);
	if (r == 0)
		*result = TAKE(stager);
	return r;
}

const struct stage_paths *stager_paths(const struct stager *stager)
{
	return &stager->paths;
}
