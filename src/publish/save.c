#include "publish/save.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "base/io.h"
#include "base/text.h"
#include "copy/compare.h"
#include "copy/survey.h"
#include "file/access.h"
#include "publish/publish.h"

struct saver {
	const struct image *image;
	const struct target *target;
	const struct save_options *options;
	struct report *report;
	struct error *err;
	struct publish publish;
};

mode_t mode_for(const struct mode_rule *rule, bool is_private)
{
	if (rule->is_given)
		return rule->mode;
	return (is_private ? MODE_PRIVATE : MODE_PUBLIC) & ~rule->umask;
}

static void restart_report(const struct saver *saver)
{
	*saver->report =
		(struct report){ .size = saver->image->size, .entries = saver->image->entries };
}

static bool compresses(const struct saver *saver)
{
	return saver->options->compression.compressor != NULL;
}

static int fill_compressed(const struct saver *saver, int fd)
{
	const struct save_options *options = saver->options;
	struct compress_job job = { .compression = &options->compression,
				    .layout = options->layout,
				    .options = &options->copy,
				    .label = saver->target->label,
				    .fd = fd };

	return compress_write(&job, saver->report, saver->err);
}

/* Asking first also catches an archive that has nothing large enough to clone. */
static int check_can_share(const struct saver *saver, int fd)
{
	enum reason reason = saver->options->copy.reflink == REFLINK_ALWAYS
				     ? survey_first_file(saver->image, fd)
				     : REASON_NONE;

	if (reason == REASON_NONE)
		return 0;
	return error_set(saver->err, reason_errno(reason),
			 "%s: cannot share blocks: %s; --reflink=auto copies instead",
			 saver->target->label, reason_text(reason));
}

static int fill_file(const struct saver *saver, int fd, uint64_t start)
{
	struct file_sink sink;
	int r = file_sink_init(&sink, saver->target->label, fd, start, saver->err);

	if (r < 0)
		return r;
	sink.paces_writeback = !saver->options->no_sync;
	return copy_to_file(saver->image, 0, saver->image->size, &sink, &saver->options->copy,
			    saver->report, saver->err);
}

/* Standard output that is a file can share blocks like any other. */
static int fill_stream(const struct saver *saver, int fd)
{
	struct stream_sink sink = stream_sink_of(saver->target->label, fd, REASON_NOT_A_FILE);
	off_t start = lseek(fd, 0, SEEK_CUR);
	struct stat st;
	int r;

	if (start < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) ||
	    fcntl(fd, F_GETFL) & O_APPEND)
		return copy_range(saver->image, 0, saver->image->size, &sink.sink,
				  &saver->options->copy, saver->report, saver->err);
	r = check_can_share(saver, fd);
	if (r == 0)
		r = fill_file(saver, fd, start);
	if (r == 0 && lseek(fd, start + (off_t)saver->image->size, SEEK_SET) < 0)
		return error_errno(saver->err, "%s: cannot seek", saver->target->label);
	return r;
}

/* Pipes and terminals have nothing to sync. */
static int sync_if_possible(const struct saver *saver, int fd)
{
	int r = saver->options->no_sync || saver->options->dry_run ? 0 : io_sync(fd);

	if (r == 0 || r == -EINVAL || r == -EROFS)
		return 0;
	return error_cause(saver->err, r, "%s: cannot sync", saver->target->label);
}

static int save_to_stream(const struct saver *saver, int fd)
{
	int r = compresses(saver) ? fill_compressed(saver, fd) : fill_stream(saver, fd);

	return r < 0 ? r : sync_if_possible(saver, fd);
}

static bool is_unsupported(int code)
{
	return code == EPERM || code == EOPNOTSUPP || code == ENOSYS;
}

/* With an ACL, the group's bits are only a mask. Returns false if there is one and it is lost. */
static bool inherit_acl(const struct saver *saver)
{
	char acl[4 * KIB];
	ssize_t size = lgetxattr(saver->target->path, ACL_NAME, acl, sizeof(acl));

	if (size < 0)
		return errno == ENODATA || errno == EOPNOTSUPP || errno == ENOENT;
	return fsetxattr(saver->publish.fd, ACL_NAME, acl, size, 0) == 0;
}

/* The replaced file's group stays, or else its rights go: neither lets anyone new in. */
static mode_t inherit(const struct saver *saver, mode_t mode)
{
	const struct stat *old = &saver->target->st;
	int fd = saver->publish.fd;

	if (!saver->options->mode.is_given)
		mode &= old->st_mode & (inherit_acl(saver) ? ALLPERMS : S_IRWXU);
	if (!saver->image->is_private && fchown(fd, old->st_uid, old->st_gid) == 0)
		return mode;
	if (fchown(fd, -1, old->st_gid) == 0 || saver->options->mode.is_given)
		return mode;
	return mode & (~S_IRWXG | (mode & S_IRWXO) << 3);
}

/* Sets *st to what the new file then is, since FAT has no modes. */
static int set_mode(const struct saver *saver, struct stat *st)
{
	const char *label = saver->target->label;
	mode_t mode = mode_for(&saver->options->mode, saver->image->is_private);

	if (saver->target->exists)
		mode = inherit(saver, mode);
	if ((fchmod(saver->publish.fd, mode) < 0 && !is_unsupported(errno)) ||
	    fstat(saver->publish.fd, st) < 0)
		return error_errno(saver->err, "%s: cannot set its mode", label);
	if (st->st_mode & ~mode & (S_IRGRP | S_IROTH))
		saver->options->warn(
			"%s: others can read it, since its filesystem cannot keep mode %04o", label,
			mode);
	return 0;
}

static int inspect(const struct saver *saver, int fd)
{
	const struct save_options *options = saver->options;
	struct cpio_input input = fd >= 0 ? cpio_input_of_file(&fd, saver->report->size)
					  : image_as_input(saver->image);

	return options->inspect ? options->inspect(options->context, &input, saver->err) : 0;
}

/* Returns 1 if the old file holds `image` and stays. */
static int keep_if_same(const struct saver *saver, const struct image *image,
			const struct stat *new)
{
	const struct target *target = saver->target;
	struct copy_options options = saver->options->copy;
	struct comparison comparison;
	struct report found = { 0 };
	AUTO_CLOSE int fd = -1;
	int r;

	if (saver->options->force || !target->exists || target->st.st_mode != new->st_mode ||
	    target->st.st_uid != new->st_uid)
		return 0;
	fd = open(target->path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return 0;
	comparison = (struct comparison){ .label = target->label,
					  .fd = fd,
					  .scratch = saver->publish.fd,
					  .wants_no_sharing = options.reflink == REFLINK_NEVER };
	if (compresses(saver))
		options = (struct copy_options){ .reflink = REFLINK_NEVER };
	r = compare_holds(&comparison, image, &options, &found, saver->err);
	if (r <= 0)
		return r;
	*saver->report = (struct report){ .size = image->size,
					  .entries = saver->image->entries,
					  .shared = found.shared,
					  .unchanged = true };
	r = inspect(saver, fd);
	/* The run that wrote it may have been killed before it synced. */
	if (r == 0)
		r = sync_if_possible(saver, fd);
	if (r == 0)
		r = sync_if_possible(saver, saver->publish.folder);
	return r < 0 ? r : 1;
}

static int estimate(const struct saver *saver, struct report *report, struct error *err)
{
	struct file_sink sink = dry_sink_of(saver->publish.fd);
	struct copy_options options = saver->options->copy;

	sink.sink.label = saver->target->label;
	options.proceed = NULL;
	return copy_range(saver->image, 0, saver->image->size, &sink.sink, &options, report, err);
}

/* These return 1 if the old file stays. */
static int prepare_compressed(const struct saver *saver, const struct stat *new)
{
	struct source_file source = { .path = saver->target->label,
				      .fd = saver->publish.fd,
				      .steady = true };
	struct file_image written;
	int r = fill_compressed(saver, saver->publish.fd);

	if (r < 0)
		return r;
	source.stamp.size = saver->report->size;
	written = file_image_of(&source);
	r = keep_if_same(saver, &written.image, new);
	return r != 0 ? r : inspect(saver, saver->publish.fd);
}

static int prepare_raw(const struct saver *saver, const struct stat *new)
{
	bool dry_run = saver->options->dry_run;
	int r = check_can_share(saver, saver->publish.fd);

	if (r == 0)
		r = keep_if_same(saver, saver->image, new);
	if (r != 0)
		return r;
	r = dry_run ? estimate(saver, saver->report, saver->err)
		    : fill_file(saver, saver->publish.fd, 0);
	return r < 0 ? r : inspect(saver, dry_run ? -1 : saver->publish.fd);
}

static int replace(struct saver *saver)
{
	const struct save_options *options = saver->options;
	struct stat new;
	int r = set_mode(saver, &new);

	if (r == 0)
		r = compresses(saver) ? prepare_compressed(saver, &new) : prepare_raw(saver, &new);
	if (r == 0 && options->before_commit)
		r = options->before_commit(options->context, saver->err);
	if (r != 0 || options->dry_run)
		return MIN(r, 0);
	return publish_commit(&saver->publish, !options->no_sync, saver->err);
}

static int explain_full_disk(const struct saver *saver, int code, uint64_t available)
{
	AUTO(error) struct error ignored = { 0 };
	struct report needed = { 0 };

	if (compresses(saver))
		needed.written = MAX(saver->report->written, available);
	else if (estimate(saver, &needed, &ignored) < 0)
		return code;
	return error_cause(saver->err, code,
			   "%s: needs %s%" PRIu64 " bytes (%s) beside the old file, and %" PRIu64
			   " (%s) are free",
			   saver->target->label, compresses(saver) ? "over " : "", needed.written,
			   text_of_size(needed.written).text, available,
			   text_of_size(available).text);
}

int image_save(const struct image *image, const struct target *target,
	       const struct save_options *options, struct report *report, struct error *err)
{
	struct saver saver = { .image = image,
			       .target = target,
			       .options = options,
			       .report = report,
			       .err = err,
			       .publish = PUBLISH_INIT };
	struct statvfs before = { 0 };
	int r;

	restart_report(&saver);
	if (target->stream >= 0)
		return save_to_stream(&saver, target->stream);
	r = publish_begin(&saver.publish, target, err);
	if (saver.publish.folder >= 0 && !options->dry_run)
		publish_sweep(&saver.publish);
	if (saver.publish.folder >= 0)
		fstatvfs(saver.publish.folder, &before);
	if (r == 0)
		r = replace(&saver);
	if (r == -ENOSPC || r == -EDQUOT)
		r = explain_full_disk(&saver, r, (uint64_t)before.f_bavail * before.f_frsize);
	publish_cleanup(&saver.publish);
	return r;
}
