#include "save/stage.h"

#include <fcntl.h>
#include <string.h>

#include "base/text.h"
#include "copy/compare.h"
#include "image/archive.h"
#include "job/stage_check.h"
#include "plan/layout.h"
#include "save/durable.h"
#include "save/kernel.h"
#include "save/loader_entry.h"
#include "save/transaction.h"

/* One run of stage: what stage.c decides, files.c prepares and commit.c commits. */

struct staged_file {
	char *path;
	struct target target;
	struct prepared prepared;
};

#define STAGED_FILE_INIT                                                                           \
	{                                                                                          \
		.target = TARGET_INIT, .prepared = PREPARED_INIT                                   \
	}

/* Must not be moved. */
struct stager {
	const struct image *source;
	const struct save_options *save;
	const struct stage_options *options;
	struct stage_outcome *outcome;
	struct error *err;

	char *folder_path;
	int folder;
	struct temporary turn;
	int turn_fd;
	struct transaction transaction;

	struct archive kernel_source;
	struct kernel_place kernel_place;
	struct loader_entry loader_entry;

	struct staged_file image, backup, kernel, entry;
	/* On a detour, `image` is committed to interim.target, and interim.prepared to its own. */
	bool takes_detour;
	struct staged_file interim, interim_entry;
};

/* Finds file->target. With a NULL `path`, which it takes, it fails for want of memory. */
int staged_file_find(struct staged_file *file, char *path, struct error *err);
void staged_file_cleanup(struct staged_file *file);

/* Prepares and checks every file, and fills in the outcome. */
int stager_prepare(struct stager *stager);
/* The copy of the new image that a detour needs where a file can have only one name. */
int stager_prepare_copy(struct stager *stager, const struct target *model);

int stager_commit(struct stager *stager);

/* Preparing the files of a stage. */

int staged_file_find(struct staged_file *file, char *path, struct error *err)
{
	struct stat st;

	file->path = path;
	if (!path)
		return error_memory(err);
	/* Debian's initrd.img.old leads to another kernel's image. */
	if (lstat(path, &st) == 0 && S_ISLNK(st.st_mode))
		return error_set(err, -ELOOP,
				 "%s: is a symlink, and what it leads to is not ours to replace",
				 path);
	return target_find_file(path, &file->target, err);
}

void staged_file_cleanup(struct staged_file *file)
{
	prepared_cleanup(&file->prepared);
	target_cleanup(&file->target);
	free(file->path);
}

static int prepare_image(struct stager *stager)
{
	struct staged_file *image = &stager->image;
	struct prepared *prepared = &image->prepared;
	struct cpio_input input;
	const char *label = image->target.label;
	bool must_save = stager->options->only_if_smaller;
	int r = must_save ? stage_check_size(stager->source, label, stager->err) : 0;

	if (r == 0)
		r = image_prepare(stager->source, &image->target, stager->save, prepared,
				  stager->err);
	if (r == -ENOSPC && stager->loader_entry.state == ENTRY_INTERIM && image->target.exists &&
	    stager->interim.target.exists)
		return error_context(stager->err, r,
				     "the entry boots %s, so %s may be removed to make room",
				     stager->interim.path, image->target.path);
	if (r == 0 && must_save)
		r = stage_check_saving(&prepared->report, stager->save->layout->plan->stack, label,
				       stager->err);
	if (r < 0)
		return r;
	input = prepared->fd >= 0 ? cpio_input_of_file(&prepared->fd, prepared->report.size)
				  : image_as_input(stager->source);
	return stage_check_image(&input, label, stager->save, stager->options, stager->err);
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
				      .warn = save->warn };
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

/* As when only the mode or the sharing of the image changes. */
static bool has_same_bytes(const struct stager *stager, const struct archive *old)
{
	const struct prepared *prepared = &stager->image.prepared;
	struct file_image written = prepared_image(prepared, stager->image.target.label);

	return !old->remote &&
	       compare_is_equal(old->file.source.fd,
				prepared->fd >= 0 ? &written.image : stager->source);
}

/* A copy, which shares blocks where it can, so that the image keeps its name throughout. */
static int prepare_backup(struct stager *stager)
{
	const struct target *target = &stager->image.target;
	struct save_options options = options_beside(stager);
	AUTO(archive) struct archive old = ARCHIVE_INIT;
	AUTO_FREE char *path = text_join(target->path, BACKUP_SUFFIX);
	int r = archive_open(target->path, &old, stager->err);

	if (r < 0 || (path && access(path, F_OK) == 0 && has_same_bytes(stager, &old)))
		return r;
	options.model = target;
	return prepare_file(stager, &stager->backup, TAKE(path), old.image, &options);
}

/* One that is there may be anyone's, and may have been copied there a moment ago. */
static int prepare_kernel(struct stager *stager)
{
	const char *path = stager->kernel_place.path;
	struct save_options options = options_beside(stager);
	AUTO_CLOSE int fd = -1;

	if (!stager->kernel_place.is_there)
		return prepare_file(stager, &stager->kernel, strdup(path),
				    stager->kernel_source.image, &options);
	stager->kernel.path = strdup(path);
	stager->kernel.prepared.report.unchanged = true;
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0 || !stager->kernel.path)
		return error_errno(stager->err, "%s", path);
	return fill_sync(&(struct fill){ .label = path, .options = &options }, fd, stager->err);
}

static int prepare_entry(const struct stager *stager, struct staged_file *file, const char *text)
{
	const char *folder = stager->options->entry.folder, *path = stager->loader_entry.path;
	struct memory_image image = memory_image_of(text, strlen(text));
	struct save_options options = options_beside(stager);
	int r = options.dry_run ? 0 : loader_entry_make_folder(folder, stager->err);

	if (r < 0 || access(folder, F_OK) == 0)
		return r < 0 ? r : prepare_file(stager, file, strdup(path), &image.image, &options);
	file->path = strdup(path);
	file->prepared.report.written = image.image.size;
	return file->path ? 0 : error_memory(stager->err);
}

int stager_prepare_copy(struct stager *stager, const struct target *model)
{
	const struct target *target = &stager->image.target;
	struct file_image copy = prepared_image(&stager->image.prepared, target->label);
	struct save_options options = options_beside(stager);

	copy.image.is_private = stager->source->is_private;
	options.mode = stager->save->mode;
	options.model = model;
	options.force = true;
	options.warn = NULL;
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
		return stager_prepare_copy(stager, NULL);
	if (room + freed >= size)
		return 0;
	return error_no_room(
		stager->err,
		&(struct shortage){ .label = image->target.label,
				    .beside = "a second copy, which changing its kernel takes",
				    .needed = size,
				    .room = room + freed });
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

static int note_outcome(const struct stager *stager)
{
	const struct staged_file *files[STAGE_FILES] = {
		[STAGE_BACKUP] = &stager->backup,
		[STAGE_KERNEL] = &stager->kernel,
		[STAGE_ENTRY] = &stager->entry,
	};

	for (size_t i = 0; i < STAGE_FILES; i++) {
		if (!files[i]->path)
			continue;
		stager->outcome->files[i].report = files[i]->prepared.report;
		stager->outcome->files[i].path = strdup(files[i]->path);
		if (!stager->outcome->files[i].path)
			return error_memory(stager->err);
	}
	return 0;
}

int stager_prepare(struct stager *stager)
{
	const struct staged_file *image = &stager->image;
	const char *label = image->target.label;
	int r = prepare_image(stager);

	/* Here so that a refusal makes no folder for the entry, and below for what the others say.
	 */
	if (r == 0)
		r = stage_check_warnings(label, stager->options, "not staged:", stager->err);
	if (r == 0 && stager->options->keeps_backup && image->target.exists &&
	    !image->prepared.report.unchanged)
		r = prepare_backup(stager);
	if (r == 0 && stager->options->entry.kernel)
		r = prepare_loader_files(stager);
	if (r == 0)
		r = stage_check_warnings(label, stager->options, "not staged:", stager->err);
	return r < 0 ? r : note_outcome(stager);
}

/*
 * The order in which the files of a stage get their names. After each step, the entry names a
 * kernel and an image that are whole and belong together. A kernel never replaces another, and the
 * backup comes before the image, so that the previous image always has a name.
 */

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

static void stager_cleanup(struct stager *stager)
{
	staged_file_cleanup(&stager->interim_entry);
	staged_file_cleanup(&stager->interim);
	staged_file_cleanup(&stager->entry);
	staged_file_cleanup(&stager->kernel);
	staged_file_cleanup(&stager->backup);
	staged_file_cleanup(&stager->image);
	loader_entry_cleanup(&stager->loader_entry);
	free(stager->kernel_place.path);
	archive_cleanup(&stager->kernel_source);
	temporary_remove(&stager->turn, !stager->save->no_sync);
	fd_cleanup(&stager->turn_fd);
	fd_cleanup(&stager->folder);
	free(stager->folder_path);
}

void stage_outcome_cleanup(struct stage_outcome *outcome)
{
	for (size_t i = 0; i < STAGE_FILES; i++)
		free(TAKE(outcome->files[i].path));
}

static int enter_folder(struct stager *stager, const struct target *target)
{
	const struct stage_options *options = stager->options;
	char *path = stager->folder_path = path_folder(target->path);
	int r = path ? freeze_decide(path, options->freeze, stager->err)
		     : error_memory(stager->err);

	if (r < 0)
		return r;
	if (r > 0 && options->count_warnings && !freeze_is_permitted())
		return error_set(stager->err, -EPERM,
				 "%s: not staged: only root can flush its journal, and --strict "
				 "allows no warning of that; run as root, or use --freeze=never",
				 target->label);
	stager->folder = stager->turn.folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (stager->folder < 0)
		return error_errno(stager->err, "%s: cannot open its folder", target->label);
	stager->transaction = (struct transaction){ .label = path,
						    .folder = stager->folder,
						    .syncs = !stager->save->no_sync,
						    .freezes = r > 0,
						    .warn = stager->save->warn };
	return 0;
}

/* Two runs at once could pair the image of one with the kernel or the backup of the other. */
static int find_targets(struct stager *stager, const char *label)
{
	struct target *target = &stager->image.target;
	int r;

	if (!stager->save->dry_run &&
	    (stager->options->entry.kernel || stager->options->keeps_backup)) {
		stager->turn_fd = temporary_take_turn(&stager->turn);
		if (stager->turn_fd < 0)
			return error_cause(stager->err, stager->turn_fd,
					   "%s: cannot create or lock " TURN_NAME " beside it",
					   label);
	}
	r = target_find_file(label, target, stager->err);
	if (r < 0)
		return r;
	r = staged_file_find(&stager->interim, text_join(target->path, INTERIM_SUFFIX),
			     stager->err);
	if (r != -ENAMETOOLONG || stager->options->entry.kernel)
		return r;
	error_cleanup(stager->err);
	return 0;
}

static int plan_entry(struct stager *stager)
{
	const struct loader_entry_request *request = &stager->options->entry;
	const char *image = stager->image.target.path;
	char cut = cmdline_find_break(request->cmdline ?: "");
	int r = archive_open(request->kernel, &stager->kernel_source, stager->err);

	if (r == 0 && stager->kernel_source.image->size == 0)
		return error_set(stager->err, -ENODATA, "%s: is empty, so it is no kernel",
				 request->kernel);
	if (r == 0)
		r = kernel_choose_place(stager->kernel_source.image, path_name(request->kernel),
					image, &stager->kernel_place, stager->err);
	if (r < 0)
		return r;
	if (cut)
		stager->save->warn("--cmdline: GRUB would cut the line at the '%c'; %s", cut,
				   strchr("\"'", cut) ? "close that quote"
						      : "put that word in single quotes");
	return loader_entry_plan(request, image, path_name(stager->kernel_place.path),
				 &stager->loader_entry, stager->err);
}

/* The run that left it may not have flushed the entry that gave it up. */
static int clear_interim(struct stager *stager)
{
	const struct loader_entry *entry = &stager->loader_entry;
	struct target *interim = &stager->interim.target;
	int r;

	if (!stager->options->entry.kernel) {
		stager->save->warn(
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

int stage_image(const struct image *image, const struct target *target,
		const struct save_options *save, const struct stage_options *options,
		struct report *report, struct stage_outcome *outcome, struct error *err)
{
	AUTO(stager)
	struct stager stager = { .source = image,
				 .save = save,
				 .options = options,
				 .outcome = outcome,
				 .err = err,
				 .folder = -1,
				 .turn_fd = -1,
				 .kernel_source = ARCHIVE_INIT,
				 .image = STAGED_FILE_INIT,
				 .backup = STAGED_FILE_INIT,
				 .kernel = STAGED_FILE_INIT,
				 .entry = STAGED_FILE_INIT,
				 .interim = STAGED_FILE_INIT,
				 .interim_entry = STAGED_FILE_INIT };
	int r = enter_folder(&stager, target);

	if (r == 0)
		r = find_targets(&stager, target->label);
	if (r == 0 && options->entry.kernel)
		r = plan_entry(&stager);
	if (r == 0 && stager.interim.target.exists)
		r = clear_interim(&stager);
	if (r == 0)
		r = stager_prepare(&stager);
	if (r == 0 && !save->dry_run)
		r = stager_commit(&stager);
	if (r == 0 && options->entry.kernel)
		grub_note_unread_entries(options->entry.folder, options->note);
	*report = stager.image.prepared.report;
	outcome->room = stager.image.prepared.room;
	outcome->flushed = stager.transaction.freezes;
	return r < 0 ? r : stage_check_warnings(target->label, options, "is staged, but with", err);
}
