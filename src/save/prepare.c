#include "save/prepare.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/statvfs.h>

#include "base/io.h"
#include "base/text.h"
#include "copy/compare.h"
#include "copy/survey.h"
#include "save/durable.h"

struct saver {
	const struct image *image;
	const struct target *target;
	const struct save_options *options;
	struct report *report;
	struct error *err;

	/* Only for a file that is prepared. */
	struct prepared *prepared;
	int probed; /* stands for the new file in questions about sharing */
	bool old_has_permissions;
};

static bool compresses(const struct saver *saver)
{
	return saver->options->compression.compressor != NULL;
}

uint64_t room_beside(int fd)
{
	struct statvfs fs;

	return fstatvfs(fd, &fs) < 0 ? 0 : (uint64_t)fs.f_bavail * fs.f_frsize;
}

int error_no_room(struct error *err, const char *label, const char *beside, uint64_t needed,
		  bool needs_more, uint64_t room)
{
	return error_cause(err, -ENOSPC,
			   "%s: needs %s%" PRIu64 " bytes (%s) beside %s, and %" PRIu64
			   " (%s) are free",
			   label, needs_more ? "over " : "", needed, text_of_size(needed).text,
			   beside, room, text_of_size(room).text);
}

/* Pipes and terminals have nothing to sync. */
int save_sync(const struct save_options *options, int fd, const char *label, struct error *err)
{
	int r = options->no_sync || options->dry_run ? 0 : io_sync(fd);

	if (r == 0 || r == -EINVAL || r == -EROFS)
		return 0;
	return error_cause(err, r, "%s: cannot sync", label);
}

/*
 * With --reflink=always, fails if the file `fd` is not going to share. Asking before the copy also
 * catches an archive that has nothing large enough to clone.
 */
static int check_sharing(const struct saver *saver, int fd)
{
	enum reflink reflink = saver->options->copy.reflink;
	const char *label = saver->target->label;
	enum reason reason;

	if (reflink == REFLINK_NEVER || compresses(saver))
		return 0;
	saver->report->better_align = survey_better_align(saver->image, fd);
	if (reflink != REFLINK_ALWAYS)
		return 0;
	if (saver->report->better_align)
		return error_set(saver->err, -EINVAL,
				 "%s: cannot share blocks: %s; build it with --align %" PRIu64,
				 label, reason_text(REASON_UNALIGNED), saver->report->better_align);
	reason = survey_first_file(saver->image, fd);
	if (reason == REASON_NONE)
		return 0;
	return error_set(saver->err, reason_errno(reason),
			 "%s: cannot share blocks: %s; --reflink=auto copies instead", label,
			 reason_text(reason));
}

/* Writes the image at the position of `fd`. `start` is that position, or -1 if `fd` is no file. */
static int fill(const struct saver *saver, int fd, off_t start)
{
	const struct save_options *options = saver->options;
	const struct image *image = saver->image;
	const char *label = saver->target->label;
	struct stream_sink stream = stream_sink_of(label, fd, REASON_NOT_A_FILE);
	struct file_sink file;
	int r;

	if (compresses(saver))
		return compress_write(&options->compression, options->layout, &options->copy, label,
				      fd, saver->report, saver->err);
	if (start < 0)
		return copy_range(image, 0, image->size, &stream.sink, &options->copy,
				  saver->report, saver->err);
	r = file_sink_init(&file, label, fd, start, saver->err);
	if (r < 0)
		return r;
	file.paces_writeback = !options->no_sync;
	return copy_to_file(image, 0, image->size, &file, &options->copy, saver->report,
			    saver->err);
}

/* Writes nothing, but reports what a raw copy into the new file would do. */
static int estimate(const struct saver *saver, struct report *report, struct error *err)
{
	struct file_sink sink = dry_sink_of(saver->probed);
	struct copy_options options = saver->options->copy;

	sink.sink.label = saver->target->label;
	options.proceed = NULL;
	return copy_range(saver->image, 0, saver->image->size, &sink.sink, &options, report, err);
}

static int open_old(const struct target *target)
{
	return open(target->path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
}

/*
 * Reports what the saved file costs, once the spool and the old file have gone. The new file is not
 * asked, since XFS and Btrfs free the others' blocks only some time after they go. An old file
 * that cannot be read is taken to share nothing. `fd` is anything on the filesystem.
 */
static void count_space(const struct saver *saver, int fd)
{
	struct report *report = saver->report;
	uint64_t block = clone_block_size(fd);

	report->has_space = saver->options->counts_space || report->spooled > 0;
	if (!report->has_space)
		return;
	if (saver->target->path && saver->target->exists) {
		AUTO_CLOSE int old = open_old(saver->target);
		struct space space;
		bool is_known = old >= 0 && extents_count_space(old, &space) == 0;

		report->exclusive_before =
			is_known ? space.exclusive : (uint64_t)saver->target->st.st_size;
	}
	report->exclusive = report->unchanged ? report->exclusive_before
					      : round_up(report->written + report->spooled, block);
}

/* Marks the report as unchanged if the old file holds `image`, and so can stay. */
static int keep_if_same(const struct saver *saver, const struct image *image)
{
	const char *label = saver->target->label;
	struct prepared *prepared = saver->prepared;
	struct copy_options options = saver->options->copy;
	AUTO_CLOSE int fd =
		saver->options->force || !saver->old_has_permissions ? -1 : open_old(saver->target);
	struct comparison comparison = { .label = label,
					 .fd = fd,
					 .scratch = saver->probed,
					 .wants_no_sharing = options.reflink == REFLINK_NEVER };
	struct report found = { 0 };
	int r;

	if (compresses(saver))
		options = (struct copy_options){ .reflink = REFLINK_NEVER };
	r = fd < 0 ? 0 : compare_holds(&comparison, image, &options, &found, saver->err);
	if (r <= 0)
		return r;
	prepared->report = (struct report){ .size = image->size,
					    .entries = prepared->report.entries,
					    .shared = found.shared,
					    .better_align = prepared->report.better_align,
					    .unchanged = true };
	fd_cleanup(&prepared->fd);
	prepared->fd = fd_take(&fd);
	/* The run that wrote it may have been killed before it synced. */
	r = save_sync(saver->options, prepared->fd, label, saver->err);
	return r < 0 ? r : save_sync(saver->options, prepared->file->folder, label, saver->err);
}

/* A raw image is compared with the old file before it is written, and a compressed one after. */
static int write_unless_same(const struct saver *saver)
{
	struct prepared *prepared = saver->prepared;
	bool dry_run = saver->options->dry_run;
	struct file_image written;
	int r = compresses(saver) ? 0 : keep_if_same(saver, saver->image);

	if (r < 0 || prepared->report.unchanged)
		return r;
	if (dry_run && !compresses(saver))
		return estimate(saver, saver->report, saver->err);
	/* A dry run compresses into memory, and so needs no room on the disk. */
	prepared->fd = dry_run ? memfd_create("vcpio", MFD_CLOEXEC)
			       : fcntl(prepared->file->fd, F_DUPFD_CLOEXEC, 0);
	if (prepared->fd < 0)
		return error_errno(saver->err, "%s", saver->target->label);
	r = fill(saver, prepared->fd, 0);
	if (r < 0 || !compresses(saver))
		return r;
	written = prepared_image(prepared, saver->target->label);
	return keep_if_same(saver, &written.image);
}

/* FAT has no modes, so its mount options decide who may read a file. */
static int object_to_readers(const struct saver *saver, mode_t mode)
{
	const struct save_options *options = saver->options;
	const char *label = saver->target->label, *private_file = saver->image->private_file;

	if (options->insists_on_mode && (private_file || options->mode.is_given))
		return error_coded(saver->err, -EPERM, "mode-not-kept",
				   "%s: others could read it, since its filesystem cannot keep "
				   "mode %04o%s%s; mount that with umask=0077, or give --mode=644",
				   label, mode,
				   options->mode.is_given ? "" : ", and not everyone may read ",
				   options->mode.is_given ? "" : private_file);
	diagnose_warning(options->diagnostics, "mode-not-kept", label,
			 "%s: others can read it, since its filesystem cannot keep mode %04o",
			 label, mode);
	return 0;
}

/* On FAT even an empty file would be written, so a dry run asks the folder, which is like any. */
static int create(struct saver *saver)
{
	const struct save_options *options = saver->options;
	const struct target *target = saver->target;
	struct publish *file = saver->prepared->file;
	struct permissions permissions =
		options->model
			? permissions_like(options->model)
			: permissions_for(&options->mode, saver->image->private_file, target);
	bool makes_file = !options->dry_run || !filesystem_is_fat(file->folder);
	struct stat st = { 0 };
	int r = makes_file ? publish_create(file, saver->err) : 0;

	if (r < 0)
		return r;
	saver->probed = makes_file ? file->fd : file->folder;
	r = makes_file ? permissions_apply(&permissions, file->fd) : 0;
	if (r == 0)
		r = checked(fstat(saver->probed, &st));
	if (r < 0)
		return error_cause(saver->err, r, "%s: cannot set its %s", target->label,
				   permissions.group ? "group and mode" : "mode");

	saver->old_has_permissions =
		target->exists &&
		(!makes_file || permissions_are_met(&permissions, file->fd, target));
	return st.st_mode & ~permissions.mode & (S_IRGRP | S_IROTH)
		       ? object_to_readers(saver, permissions.mode)
		       : 0;
}

static int prepare(struct saver *saver)
{
	/* The mtime is not 0, which ninja takes for a file that is missing. */
	static const struct timespec backdated[] = { { .tv_nsec = UTIME_OMIT }, { .tv_sec = 1 } };
	struct prepared *prepared = saver->prepared;
	struct publish *file = prepared->file;
	int r = create(saver);

	if (r == 0)
		r = check_sharing(saver, saver->probed);
	if (r == 0)
		r = write_unless_same(saver);
	if (r < 0)
		return r;
	count_space(saver, file->folder);
	prepared->can_link = file->can_link;
	if (prepared->report.unchanged || saver->options->dry_run) {
		publish_free(TAKE(prepared->file));
		return 0;
	}
	if (saver->options->is_backdated && futimens(prepared->fd, backdated) < 0)
		return error_errno(saver->err, "%s: cannot set its time", saver->target->label);
	r = file->syncs ? durable_contents(file->folder, file->fd) : 0;
	return r < 0 ? error_cause(saver->err, r, "%s: cannot sync", saver->target->label) : 0;
}

/* Where the figures would not explain the failure, its own message stands. */
static int explain_full_disk(const struct saver *saver)
{
	AUTO(error) struct error ignored = { 0 };
	uint64_t needed = 0, room = saver->prepared->room;
	struct report raw = { 0 };

	if (compresses(saver))
		needed = MAX(saver->report->written, room);
	else if (estimate(saver, &raw, &ignored) == 0)
		needed = raw.written;
	if (needed < room)
		return -ENOSPC;
	return error_no_room(saver->err, saver->target->label,
			     saver->options->beside ?: "the old file", needed, compresses(saver),
			     room);
}

int image_prepare(const struct image *image, const struct target *target,
		  const struct save_options *options, struct prepared *prepared, struct error *err)
{
	struct save_options own = *options;
	struct saver saver = { .image = image,
			       .target = target,
			       .options = &own,
			       .report = &prepared->report,
			       .err = err,
			       .prepared = prepared };
	int r = publish_new(target, !options->no_sync, &prepared->file, err);

	if (r < 0)
		return r;
	if (!options->dry_run)
		temporary_sweep(prepared->file->folder);
	saver.probed = prepared->file->folder;
	own.copy.avoids_compression = folder_forbids_compression(prepared->file->folder);
	prepared->room = room_beside(prepared->file->folder);
	prepared->report = (struct report){ .size = image->size, .entries = image->entries };
	r = prepare(&saver);
	if (r == -ENOSPC)
		r = explain_full_disk(&saver);
	if (r < 0)
		prepared_cleanup(prepared);
	return r;
}

void prepared_cleanup(struct prepared *prepared)
{
	fd_cleanup(&prepared->fd);
	publish_free(TAKE(prepared->file));
}

struct file_image prepared_image(const struct prepared *prepared, const char *label)
{
	return file_image_of(&(struct source_file){ .path = label,
						    .stamp.size = prepared->report.size,
						    .fd = prepared->fd,
						    .steady = true });
}

int image_stream(const struct image *image, const struct target *target,
		 const struct save_options *options, struct report *report, struct error *err)
{
	struct saver saver = {
		.image = image, .target = target, .options = options, .report = report, .err = err
	};
	bool is_file = S_ISREG(target->st.st_mode);
	int fd = target->stream, r;
	off_t start = -1;

	if (is_file && options->mode.has_group &&
	    (r = permissions_give_to_group(fd, options->mode.group)) < 0)
		return error_cause(err, r, "%s: cannot set its group", target->label);
	if (is_file && (options->mode.is_given || options->mode.has_group) &&
	    fchmod(fd, mode_for(&options->mode, image->private_file)) < 0)
		return error_errno(err, "%s: cannot set its mode", target->label);
	if (is_file && target->is_to_be_emptied && ftruncate(fd, 0) < 0)
		return error_errno(err, "%s: cannot write", target->label);
	/* Standard output that is a file can share blocks like any other. */
	if (is_file && !compresses(&saver) && !(fcntl(fd, F_GETFL) & O_APPEND))
		start = lseek(fd, 0, SEEK_CUR);
	*report = (struct report){ .size = image->size, .entries = image->entries };
	r = (start >= 0 ? check_sharing(&saver, fd) : 0) ?: fill(&saver, fd, start);
	if (r < 0)
		return r;
	if (start >= 0 && lseek(fd, start + (off_t)report->size, SEEK_SET) < 0)
		return error_errno(err, "%s: cannot seek", target->label);
	count_space(&saver, fd);
	return save_sync(options, fd, target->label, err);
}
