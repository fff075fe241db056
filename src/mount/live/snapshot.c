#include "mount/live/snapshot.h"

#include "source/spool.h"

static int create(const char *folder, enum snapshot_use use)
{
	return use == SNAPSHOT_TO_NAME ? unnamed_create_linkable(folder) : unnamed_create(folder);
}

struct snapshot_trial snapshot_try(const struct image *image, const char *folder,
				   enum snapshot_use use)
{
	AUTO_CLOSE int fd = create(folder, use);

	return fd < 0 ? (struct snapshot_trial){ .error = fd }
		      : (struct snapshot_trial){ .survey = survey_filesystems(image, fd) };
}

int snapshot_take(const struct image *image, const char *folder, enum snapshot_use use,
		  const struct copy_options *options, struct error *err)
{
	AUTO_CLOSE int fd = create(folder, use);
	struct report report = { 0 };
	struct file_sink sink;
	int r;

	if (fd < 0)
		return error_cause(err, fd, "%s: cannot make a snapshot there", folder);
	r = file_sink_init(&sink, folder, fd, 0, err);
	if (r < 0)
		return r;
	/* A clone of the snapshot has to wait until it is on the disk. */
	sink.paces_writeback = use == SNAPSHOT_TO_NAME;
	r = copy_to_file(image, 0, image->size, &sink, options, &report, err);
	if (r == 0 && report_copied(&report) < image->size)
		return error_set(err, -EINTR, "a snapshot was interrupted");
	return r < 0 ? r : fd_take(&fd);
}
