/* Whole reads and writes: short counts and EINTR are retried. All return a negative errno. */
#pragma once

#include "base/array.h"

/* Lowers *size if the file ends first. */
int io_read_up_to(int fd, void *buffer, size_t *size, uint64_t offset);
/* -ENODATA if the file ends first. */
int io_read_at(int fd, void *buffer, size_t size, uint64_t offset);
int io_write_at(int fd, const void *buffer, size_t size, uint64_t offset);
/* Waits if the descriptor is non-blocking. */
int io_write(int fd, const void *buffer, size_t size);
/* From the position, and waits as well. Lowers *size if the file ends first. */
int io_read(int fd, void *buffer, size_t *size);
/* Appends the rest of the file and an uncounted NUL; -EFBIG past `limit` bytes. */
int io_read_all(int fd, byte_array *bytes, size_t limit);
/* io_read_all() of a small file by name, such as one in /proc. */
int io_read_file(const char *path, byte_array *bytes);
int io_sync(int fd);
/* Growing the table of descriptors is free at first, and takes milliseconds once there are threads.
 */
void io_expect_descriptors(int count);
/* Points 0, 1 and 2 at /dev/null. */
void io_silence(void);
/* Closes every descriptor above 2 but these. */
void io_close_others(const int *keep, size_t count);
/* Both of those, for two to keep. */
void io_detach(int keep, int keep_too);
