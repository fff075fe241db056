#include "save/prepare.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/statvfs.h>

#include "base/text.h"
#include "copy/compare.h"
#include "save/durable.h"

/* What a saved file costs, once the spool and the file that it replaces have gone. */

/* One that cannot be read is taken to share nothing. */
static uint64_t exclusive_bytes_of(const struct target *target)
{
	AUTO_CLOSE int fd = open(target->path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
	struct space space;

	return fd >= 0 && extents_count_space(fd, &space) == 0 ? space.exclusive
							       : (uint64_t)target->st.st_size;
}

/* The new file is not asked, since XFS and Btrfs free the others' blocks some time after they go.
 */
static void space_count(const struct fill *fill, const struct target *target, int fd)
{
	struct report *report = fill->report;
	uint64_t block = clone_block_size(fd);

	report->has_space = fill->options->counts_space || report->spooled > 0;
	if (!report->has_space)
		return;
	report->exclusive_before = target->path && target->exists ? exclusive_bytes_of(target) : 0;
	report->exclusive = report->unchanged ? report->exclusive_before
					      : round_up(report->written + report->spooled, block);
}

struct preparer {
	struct fill fill;
	const struct target *target;
	const struct save_options *options;
	struct prepared *prepared;
	int probed; /* stands for the new file in questions about sharing */
	bool old_has_permissions;
	struct error *err;
};

void prepared_cleanup(struct prepared *prepared)
{
	fd_cleanup(&prepared->fd);
	publish_free(TAKE(prepared->file));
}

uint64_t room_beside(int fd)
{
	struct statvfs fs;

	return fstatvfs(fd, &fs) < 0 ? 0 : (uint64_t)fs.f_bavail * fs.f_frsize;
}

int error_no_room(struct error *err, const struct shortage *shortage)
{
	return error_cause(err, -ENOSPC,
			   "%s: needs %s%" PRIu64 " bytes (%s) beside %s, and %" PRIu64
			   " (%s) are free",
			   shortage->label, shortage->needs_more ? "over " : "", shortage->needed,
			   text_of_size(shortage->needed).text, shortage->beside, shortage->room,
			   text_of_size(shortage->room).text);
}

/* Returns 1 if the old file holds `image` and stays. */
static int keep_if_same(const struct preparer *preparer, const struct image *image)
{
	const struct target *target = preparer->target;
	struct prepared *prepared = preparer->prepared;
	struct copy_options options = preparer->options->copy;
	struct comparison comparison;
	struct report found = { 0 };
	AUTO_CLOSE int fd = -1;
	int r;

	if (preparer->options->force || !preparer->old_has_permissions)
		return 0;
	fd = open(target->path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return 0;
	comparison = (struct comparison){ .label = target->label,
					  .fd = fd,
					  .scratch = preparer->probed,
					  .wants_no_sharing = options.reflink == REFLINK_NEVER };
	if (fill_compresses(&preparer->fill))
		options = (struct copy_options){ .reflink = REFLINK_NEVER };
	r = compare_holds(&comparison, image, &options, &found, preparer->err);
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
	r = fill_sync(&preparer->fill, prepared->fd, preparer->err);
	if (r == 0)
		r = fill_sync(&preparer->fill, prepared->file->folder, preparer->err);
	return r < 0 ? r : 1;
}

/* A dry run has the bytes in memory, and so needs no room on the disk. */
static int write_bytes(const struct preparer *preparer)
{
	struct prepared *prepared = preparer->prepared;

	prepared->fd = preparer->options->dry_run ? memfd_create("vcpio", MFD_CLOEXEC)
						  : fcntl(prepared->file->fd, F_DUPFD_CLOEXEC, 0);
	if (prepared->fd < 0)
		return error_errno(preparer->err, "%s", preparer->target->label);
	return fill_file(&preparer->fill, prepared->fd, 0, preparer->err);
}

static int prepare_compressed(const struct preparer *preparer)
{
	struct file_image written;
	int r = write_bytes(preparer);

	if (r < 0)
		return r;
	written = prepared_image(preparer->prepared, preparer->target->label);
	return MIN(keep_if_same(preparer, &written.image), 0);
}

static int prepare_raw(const struct preparer *preparer)
{
	int r = keep_if_same(preparer, preparer->fill.image);

	if (r != 0)
		return MIN(r, 0);
	return preparer->options->dry_run
		       ? fill_estimate(&preparer->fill, preparer->probed, preparer->err)
		       : write_bytes(preparer);
}

/* On FAT even an empty file would be written, so a dry run asks the folder, which is like any. */
static int create(struct preparer *preparer)
{
	const struct save_options *options = preparer->options;
	const struct target *target = preparer->target;
	struct publish *file = preparer->prepared->file;
	struct permissions permissions =
		options->model ? permissions_like(options->model)
			       : permissions_for(&options->mode, preparer->fill.image->private_file,
						 target);
	bool makes_file = !options->dry_run || !filesystem_is_fat(file->folder);
	struct stat st = { 0 };
	int r = makes_file ? publish_create(file, preparer->err) : 0;

	if (r < 0)
		return r;
	preparer->probed = makes_file ? file->fd : file->folder;
	r = makes_file ? permissions_apply(&permissions, file->fd) : 0;
	if (r == 0)
		r = checked(fstat(preparer->probed, &st));
	if (r < 0)
		return error_cause(preparer->err, r, "%s: cannot set its mode", target->label);
	if (st.st_mode & ~permissions.mode & (S_IRGRP | S_IROTH))
		diagnose_warning(
			options->diagnostics, "mode-not-kept", target->label,
			"%s: others can read it, since its filesystem cannot keep mode %04o",
			target->label, permissions.mode);
	preparer->old_has_permissions =
		target->exists &&
		(!makes_file || permissions_are_met(&permissions, file->fd, target));
	return 0;
}

static int prepare(struct preparer *preparer)
{
	struct prepared *prepared = preparer->prepared;
	int r = create(preparer);

	if (r == 0)
		r = fill_begin(&preparer->fill, preparer->probed, preparer->err);
	if (r == 0)
		r = (fill_compresses(&preparer->fill) ? prepare_compressed : prepare_raw)(preparer);
	if (r < 0)
		return r;
	space_count(&preparer->fill, preparer->target, prepared->file->folder);
	prepared->can_link = prepared->file->can_link;
	if (prepared->report.unchanged || preparer->options->dry_run) {
		publish_free(TAKE(prepared->file));
		return 0;
	}
	/* Not 0, which ninja takes for a file that is missing. */
	if (preparer->options->is_backdated &&
	    futimens(prepared->fd,
		     (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, { .tv_sec = 1 } }) < 0)
		return error_errno(preparer->err, "%s: cannot set its time",
				   preparer->target->label);
	return publish_finish(prepared->file, preparer->err);
}

/* Where the figures would not explain the failure, its own message stands. */
static int explain_full_disk(const struct preparer *preparer)
{
	AUTO(error) struct error ignored = { 0 };
	struct shortage shortage = { .label = preparer->target->label,
				     .beside = preparer->options->beside ?: "the old file",
				     .room = preparer->prepared->room,
				     .needs_more = fill_compresses(&preparer->fill) };
	struct report estimate = { 0 };
	struct fill fill = preparer->fill;

	fill.report = &estimate;
	if (shortage.needs_more)
		shortage.needed = MAX(preparer->prepared->report.written, shortage.room);
	else if (fill_estimate(&fill, preparer->probed, &ignored) == 0)
		shortage.needed = estimate.written;
	return shortage.needed >= shortage.room ? error_no_room(preparer->err, &shortage) : -ENOSPC;
}

int image_prepare(const struct image *image, const struct target *target,
		  const struct save_options *options, struct prepared *prepared, struct error *err)
{
	struct preparer preparer = {
		.fill = { .image = image,
			  .label = target->label,
			  .options = options,
			  .report = &prepared->report },
		.target = target,
		.options = options,
		.prepared = prepared,
		.err = err,
	};
	int r = publish_new(target, !options->no_sync, &prepared->file, err);

	if (r < 0)
		return r;
	if (!options->dry_run)
		temporary_sweep(prepared->file->folder);
	preparer.probed = prepared->file->folder;
	prepared->room = room_beside(prepared->file->folder);
	r = prepare(&preparer);
	if (r == -ENOSPC)
		r = explain_full_disk(&preparer);
	if (r < 0)
		prepared_cleanup(prepared);
	return r;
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
	struct fill fill = {
		.image = image, .label = target->label, .options = options, .report = report
	};
	bool is_file = S_ISREG(target->st.st_mode);
	int r;

	if (is_file && options->mode.is_given && fchmod(target->stream, options->mode.mode) < 0)
		return error_errno(err, "%s: cannot set its mode", target->label);
	if (is_file && target->is_to_be_emptied && ftruncate(target->stream, 0) < 0)
		return error_errno(err, "%s: cannot write", target->label);
	r = fill_stream(&fill, target->stream, err);
	space_count(&fill, target, target->stream);
	return r;
}
