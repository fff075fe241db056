/* Time in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/scope.h"

#define MILLISECOND ((int64_t)1000000)
#define SECOND (1000 * MILLISECOND)

/* Saturates outside the years 1678 to 2262. */
static inline int64_t clock_nanoseconds(struct timespec time)
{
	if (time.tv_sec >= INT64_MAX / SECOND)
		return INT64_MAX;
	if (time.tv_sec <= INT64_MIN / SECOND)
		return INT64_MIN;
	return time.tv_sec * SECOND + time.tv_nsec;
}

static inline struct timespec clock_timespec(int64_t time)
{
	return (struct timespec){ .tv_sec = time / SECOND, .tv_nsec = time % SECOND };
}

static inline int64_t clock_now(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return clock_nanoseconds(now);
}

static inline void clock_sleep(int64_t duration)
{
	struct timespec time = clock_timespec(duration);

	nanosleep(&time, NULL);
}
