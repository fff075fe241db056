#include "base/io.h"

#include <fcntl.h>
#include <poll.h>

#define READ_STEP (16 * KIB)
#define SMALL_FILE_MAX (64 * MIB)

int io_read_up_to(int fd, void *buffer, size_t *size, uint64_t offset)
{
	for (size_t done = 0; done < *size;) {
		ssize_t n = TEMP_FAILURE_RETRY(
			pread(fd, (char *)buffer + done, *size - done, (off_t)(offset + done)));

		if (n < 0)
			return negative_errno();
		if (n == 0)
			*size = done;
		done += n;
	}
	return 0;
}

int io_read_at(int fd, void *buffer, size_t size, uint64_t offset)
{
	size_t found = size;
	int r = io_read_up_to(fd, buffer, &found, offset);

	return r == 0 && found < size ? -ENODATA : r;
}

int io_write_at(int fd, const void *buffer, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = TEMP_FAILURE_RETRY(pwrite(fd, (const char *)buffer + done, size - done,
						      (off_t)(offset + done)));

		if (n <= 0)
			return n < 0 ? negative_errno() : -EIO;
		done += n;
	}
	return 0;
}

static bool waited_for(int fd, short event)
{
	return errno == EAGAIN &&
	       TEMP_FAILURE_RETRY(poll(&(struct pollfd){ .fd = fd, .events = event }, 1, -1)) > 0;
}

int io_write(int fd, const void *buffer, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = TEMP_FAILURE_RETRY(write(fd, (const char *)buffer + done, size - done));

		if (n > 0)
			done += n;
		else if (n == 0 || !waited_for(fd, POLLOUT))
			return n < 0 ? negative_errno() : -EIO;
	}
	return 0;
}

int io_read(int fd, void *buffer, size_t *size)
{
	for (size_t done = 0; done < *size;) {
		ssize_t n = TEMP_FAILURE_RETRY(read(fd, (char *)buffer + done, *size - done));

		if (n < 0 && !waited_for(fd, POLLIN))
			return negative_errno();
		if (n == 0)
			*size = done;
		done += MAX(n, 0);
	}
	return 0;
}

int io_read_all(int fd, byte_array *bytes, size_t limit)
{
	size_t size;

	do {
		int r = array_reserve(bytes, READ_STEP);

		size = READ_STEP;
		if (r == 0)
			r = io_read(fd, bytes->items + bytes->count, &size);
		if (r < 0)
			return r;
		bytes->count += size;
		if (bytes->count > limit)
			return -EFBIG;
	} while (size == READ_STEP);
	bytes->items[bytes->count] = '\0';
	return 0;
}

int io_read_file(const char *path, byte_array *bytes)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? negative_errno() : io_read_all(fd, bytes, SMALL_FILE_MAX);
}

int io_sync(int fd)
{
	return checked(TEMP_FAILURE_RETRY(fsync(fd)));
}

void io_expect_descriptors(int count)
{
	fd_cleanup(&(int){ fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, count) });
}

void io_silence(void)
{
	AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
}

void io_close_others(const int *keep, size_t count)
{
	int highest = STDERR_FILENO;

	for (size_t i = 0; i < count; i++)
		highest = MAX(highest, keep[i]);
	for (int fd = STDERR_FILENO + 1; fd < highest; fd++) {
		size_t i = 0;

		while (i < count && keep[i] != fd)
			i++;
		if (i == count)
			close(fd);
	}
	closefrom(highest + 1);
}

void io_detach(int keep, int keep_too)
{
	io_silence();
	io_close_others((int[]){ keep, keep_too }, 2);
}
