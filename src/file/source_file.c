#include "file/source_file.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/path.h"
#include "file/writer.h"

/* Enough for a header, a usual name and a symlink's target. */
#define HEADER_READ_AHEAD 512

static bool was_replaced(int code)
{
	return code == -ENOENT || code == -ELOOP || code == -ENOTDIR || code == -ENXIO;
}

/* In another namespace the link may lead anywhere, so it is looked at before it is opened. */
static int open_lent(const struct source_file *source, int flags)
{
	AUTO_CLOSE int fd = open(source->path, O_PATH | O_CLOEXEC);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return negative_errno();
	if (st.st_dev != source->stamp.dev || st.st_ino != source->stamp.ino ||
	    !S_ISREG(st.st_mode))
		return -ENOENT;
	return checked(open(path_of_fd(fd, NULL).text, flags | O_CLOEXEC));
}

static int open_file(const struct source_file *source)
{
	/* Non-blocking, since a FIFO may have taken the file's place. */
	const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY;
	int fd;

	if (source->fd >= 0)
		return checked(fcntl(source->fd, F_DUPFD_CLOEXEC, 0));
	if (source->is_lent)
		return open_lent(source, flags);
	fd = path_open(AT_FDCWD, source->path, flags | O_NOATIME);
	return fd == -EPERM ? path_open(AT_FDCWD, source->path, flags) : fd;
}

int source_file_open(const struct source_file *source, struct error *err)
{
	AUTO_CLOSE int fd = open_file(source);
	int r;

	if (fd < 0)
		return was_replaced(fd) ? error_changed(err, source->path)
					: error_cause(err, fd, "%s: cannot open", source->path);
	if (source->steady)
		return fd_take(&fd);
	stamp_settle(source->stamp.ctime);
	r = source_file_check(source, fd, err);
	if (r < 0)
		return r;
	writer_wait(fd, &source->stamp);
	return fd_take(&fd);
}

int source_file_check(const struct source_file *source, int fd, struct error *err)
{
	struct stamp now;
	struct stat st;

	if (source->steady)
		return 0;
	if (fstat(fd, &st) < 0)
		return error_errno(err, "%s: cannot stat", source->path);
	now = stamp_of(&st);
	if (!S_ISREG(st.st_mode) || !stamp_equal(&now, &source->stamp))
		return error_changed(err, source->path);
	return 0;
}

int source_file_fail(const struct source_file *source, int fd, int code, struct error *err)
{
	int r = source_file_check(source, fd, err);

	if (r < 0)
		return r;
	if (code == -ENODATA)
		return error_set(err, -EIO, "%s: holds fewer bytes than its size says",
				 source->path);
	if (code == -EIO && source->is_mounted)
		return error_set(err, code, "%s: cannot read: Input/output error; %s", source->path,
				 "if one of its sources has changed, try again");
	return error_cause(err, code, "%s: cannot read", source->path);
}

int source_file_read(const struct source_file *source, void *buffer, size_t size, uint64_t offset,
		     struct error *err)
{
	AUTO_CLOSE int fd = source_file_open(source, err);
	int r;

	if (fd < 0)
		return fd;
	r = io_read_at(fd, buffer, size, offset);
	return r < 0 ? source_file_fail(source, fd, r, err) : source_file_check(source, fd, err);
}

static int read_file(const void *fd, void *buffer, size_t size, uint64_t offset, struct error *err)
{
	int r = io_read_at(*(const int *)fd, buffer, size, offset);

	return r < 0 ? error_cause(err, r, "cannot read") : 0;
}

struct cpio_input cpio_input_of_file(const int *fd, uint64_t size)
{
	return (struct cpio_input){
		.size = size, .read_ahead = HEADER_READ_AHEAD, .read = read_file, .context = fd
	};
}
