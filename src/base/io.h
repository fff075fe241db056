/* Whole reads and writes: short counts and EINTR are retried. All return a negative errno. */
#pragma once

#include "base/array.h"

/* Lowers *size if the file ends first. */
int io_read_up_to(int fd, void *buffer, size_t *size, uint64_t offset);
/* Fails with -ENODATA if the file ends first. */
int io_read_at(int fd, void *buffer, size_t size, uint64_t offset);
int io_write_at(int fd, const void *buffer, size_t size, uint64_t offset);
/* Waits if the descriptor is non-blocking. */
int io_write(int fd, const void *buffer, size_t size);
/* Reads at the position, and waits if non-blocking. Lowers *size if the file ends first. */
int io_read(int fd, void *buffer, size_t *size);
/* Appends the rest of the file and an uncounted NUL; -EFBIG past `limit` bytes. */
int io_read_all(int fd, byte_array *bytes, size_t limit);
/* io_read_all() of a small file by name, such as one in /proc. */
int io_read_file(const char *path, byte_array *bytes);
int io_sync(int fd);
/* Grows the table of descriptors, which takes milliseconds once there are threads. */
void io_expect_descriptors(int count);
/* Points 0, 1 and 2 at /dev/null. */
void io_silence(void);
/* Closes every descriptor above 2 but these. */
void io_close_others(const int *keep, size_t count);
/* For a daemon: points 0, 1 and 2 at /dev/null, and closes all others but these two. */
void io_detach(int keep, int keep_too);
