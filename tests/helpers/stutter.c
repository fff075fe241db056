/* For LD_PRELOAD: every other read or write is interrupted, and the rest do half of their work. */
#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static ssize_t stutter(long call, int fd, void *buffer, size_t size, off_t offset)
{
	static __thread unsigned calls;

	if (calls++ % 2 == 0) {
		errno = EINTR;
		return -1;
	}
	return syscall(call, fd, buffer, (size + 1) / 2, offset);
}

ssize_t pread(int fd, void *buffer, size_t size, off_t offset)
{
	return stutter(SYS_pread64, fd, buffer, size, offset);
}

ssize_t preadv2(int fd, const struct iovec *vectors, int count, off_t offset, int flags)
{
	return stutter(SYS_pread64, fd, vectors->iov_base, vectors->iov_len, offset);
}

ssize_t pwrite(int fd, const void *buffer, size_t size, off_t offset)
{
	return stutter(SYS_pwrite64, fd, (void *)buffer, size, offset);
}

ssize_t write(int fd, const void *buffer, size_t size)
{
	return stutter(SYS_write, fd, (void *)buffer, size, 0);
}
