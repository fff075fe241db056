/* Cleanup by scope, and the few macros that every file needs. */
#pragma once

#include <assert.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define KIB ((uint64_t)1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Calls name_cleanup() on the variable when it goes out of scope. */
#define AUTO(name) __attribute__((cleanup(name##_cleanup)))
#define AUTO_FREE AUTO(memory)
#define AUTO_CLOSE AUTO(fd)

/* Defines AUTO(name) for a pointer to struct name. `release` must accept NULL. */
#define DEFINE_AUTO(name, release)                                                                 \
	static inline void name##_cleanup(struct name **pointer)                                   \
	{                                                                                          \
		release(*pointer);                                                                 \
	}

/* Moves a pointer out of a variable, which then has nothing to clean up. */
#define TAKE(pointer)                                                                              \
	({                                                                                         \
		__typeof__(pointer) taken_ = (pointer);                                            \
		(pointer) = NULL;                                                                  \
		taken_;                                                                            \
	})

static inline void memory_cleanup(void *pointer)
{
	free(*(void **)pointer);
}

static inline void fd_cleanup(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

static inline int fd_take(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

/* errno as a return value; never 0, so that a failure cannot pass for success. */
static inline int negative_errno(void)
{
	int r = -errno;

	return r < 0 ? r : -EIO;
}

/* Turns the -1 of a system call into a negative errno. */
static inline int checked(int result)
{
	return result < 0 ? negative_errno() : result;
}

static inline uint64_t round_down(uint64_t value, uint64_t unit)
{
	return value - value % unit;
}

static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
	return round_down(value + unit - 1, unit);
}

static inline bool bytes_are_zero(const char *bytes, size_t size)
{
	return size == 0 || (bytes[0] == '\0' && memcmp(bytes, bytes + 1, size - 1) == 0);
}
