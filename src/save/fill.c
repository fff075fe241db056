#include "save/fill.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/io.h"
#include "copy/survey.h"

static void start_report(const struct fill *fill)
{
	*fill->report =
		(struct report){ .size = fill->image->size, .entries = fill->image->entries };
}

/* Asking first also catches an archive that has nothing large enough to clone. */
int fill_begin(const struct fill *fill, int fd, struct error *err)
{
	enum reflink reflink = fill->options->copy.reflink;
	enum reason reason;

	start_report(fill);
	if (reflink == REFLINK_NEVER || fill_compresses(fill))
		return 0;
	fill->report->better_align = survey_better_align(fill->image, fd);
	if (reflink != REFLINK_ALWAYS)
		return 0;
	if (fill->report->better_align)
		return error_set(
			err, -EINVAL, "%s: cannot share blocks: %s; build it with --align %" PRIu64,
			fill->label, reason_text(REASON_UNALIGNED), fill->report->better_align);
	reason = survey_first_file(fill->image, fd);
	if (reason == REASON_NONE)
		return 0;
	return error_set(err, reason_errno(reason),
			 "%s: cannot share blocks: %s; --reflink=auto copies instead", fill->label,
			 reason_text(reason));
}

static int fill_compressed(const struct fill *fill, int fd, struct error *err)
{
	struct compress_job job = { .compression = &fill->options->compression,
				    .layout = fill->options->layout,
				    .options = &fill->options->copy,
				    .label = fill->label,
				    .fd = fd };

	return compress_write(&job, fill->report, err);
}

int fill_file(const struct fill *fill, int fd, uint64_t start, struct error *err)
{
	struct file_sink sink;
	int r;

	if (fill_compresses(fill))
		return fill_compressed(fill, fd, err);
	r = file_sink_init(&sink, fill->label, fd, start, err);
	if (r < 0)
		return r;
	sink.paces_writeback = !fill->options->no_sync;
	return copy_to_file(fill->image, 0, fill->image->size, &sink, &fill->options->copy,
			    fill->report, err);
}

int fill_estimate(const struct fill *fill, int fd, struct error *err)
{
	struct file_sink sink = dry_sink_of(fd);
	struct copy_options options = fill->options->copy;

	sink.sink.label = fill->label;
	options.proceed = NULL;
	return copy_range(fill->image, 0, fill->image->size, &sink.sink, &options, fill->report,
			  err);
}

/* Pipes and terminals have nothing to sync. */
int fill_sync(const struct fill *fill, int fd, struct error *err)
{
	int r = fill->options->no_sync || fill->options->dry_run ? 0 : io_sync(fd);

	if (r == 0 || r == -EINVAL || r == -EROFS)
		return 0;
	return error_cause(err, r, "%s: cannot sync", fill->label);
}

static int fill_in_order(const struct fill *fill, int fd, struct error *err)
{
	struct stream_sink sink = stream_sink_of(fill->label, fd, REASON_NOT_A_FILE);

	start_report(fill);
	if (fill_compresses(fill))
		return fill_compressed(fill, fd, err);
	return copy_range(fill->image, 0, fill->image->size, &sink.sink, &fill->options->copy,
			  fill->report, err);
}

/* Standard output that is a file can share blocks like any other. */
static int fill_at_position(const struct fill *fill, int fd, off_t start, struct error *err)
{
	int r = fill_begin(fill, fd, err);

	if (r == 0)
		r = fill_file(fill, fd, start, err);
	if (r == 0 && lseek(fd, start + (off_t)fill->report->size, SEEK_SET) < 0)
		return error_errno(err, "%s: cannot seek", fill->label);
	return r;
}

int fill_stream(const struct fill *fill, int fd, struct error *err)
{
	off_t start = lseek(fd, 0, SEEK_CUR);
	struct stat st;
	bool is_file = start >= 0 && fstat(fd, &st) == 0 && S_ISREG(st.st_mode) &&
		       !(fcntl(fd, F_GETFL) & O_APPEND);
	int r = is_file && !fill_compresses(fill) ? fill_at_position(fill, fd, start, err)
						  : fill_in_order(fill, fd, err);

	return r < 0 ? r : fill_sync(fill, fd, err);
}
