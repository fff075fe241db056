/* Preparing the files of a stage. */
#include <fcntl.h>
#include <string.h>

#include "base/text.h"
#include "boot/check.h"
#include "boot/stager.h"
#include "copy/compare.h"
#include "layout/layout.h"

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
