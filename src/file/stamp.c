#include "file/stamp.h"

#include "base/clock.h"

/* A ctime further ahead was set before the clock went back, and the next one will differ. */
#define FUTURE_MAX SECOND
#define POLL_STEP (MILLISECOND / 4)

struct stamp stamp_of(const struct stat *st)
{
	return (struct stamp){ .dev = st->st_dev,
			       .ino = st->st_ino,
			       .size = st->st_size,
			       .mtime = clock_nanoseconds(st->st_mtim),
			       .ctime = clock_nanoseconds(st->st_ctim) };
}

bool stamp_equal(const struct stamp *a, const struct stamp *b)
{
	return a->dev == b->dev && a->ino == b->ino && a->size == b->size && a->mtime == b->mtime &&
	       a->ctime == b->ctime;
}

/* No call tells a filesystem's step, but a round value betrays it: FAT has 2 s, exFAT 10 ms. */
static int64_t step_of(int64_t ctime)
{
	if (ctime % SECOND == 0)
		return 2 * SECOND;
	return ctime % (10 * MILLISECOND) == 0 ? 10 * MILLISECOND : 1;
}

static int64_t time_to_wait(int64_t ctime)
{
	int64_t now = clock_now(CLOCK_REALTIME_COARSE); /* the clock that stamps files */

	if (ctime > now + FUTURE_MAX || ctime <= now - step_of(ctime))
		return 0;
	return MAX(ctime + step_of(ctime) - clock_now(CLOCK_REALTIME), POLL_STEP);
}

int64_t stamp_settle(int64_t ctime)
{
	int64_t wait = time_to_wait(ctime);
	int64_t start;

	if (wait == 0)
		return 0;
	start = clock_now(CLOCK_MONOTONIC);
	for (; wait > 0; wait = time_to_wait(ctime))
		clock_sleep(wait);
	return clock_now(CLOCK_MONOTONIC) - start;
}
