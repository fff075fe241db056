#include "cli/progress.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"

#define BAR_WIDTH 30
#define FRAME (SECOND / 10)
#define ERASE_LINE "\r\033[K"

static int64_t next_frame = INT64_MAX;
static atomic_bool is_shown;

void progress_begin(void)
{
	if (isatty(STDERR_FILENO))
		next_frame = clock_now(CLOCK_MONOTONIC) + SECOND;
}

void bar_put(FILE *out, double share, int width, const char *full, const char *empty)
{
	for (int column = 0; column < width; column++)
		fputs(column + 0.5 <= share * width ? full : empty, out);
}

bool progress_show(void *context, uint64_t offset, uint64_t end)
{
	int64_t now = clock_now(CLOCK_MONOTONIC);
	double share = (double)offset / (double)end;

	if (now < next_frame)
		return true;
	next_frame = now + FRAME;
	atomic_store(&is_shown, true);
	fputs("\r[", stderr);
	bar_put(stderr, share, BAR_WIDTH, "#", "-");
	fprintf(stderr, "] %3.0f%%  %s of %s\033[K", 100 * share, text_of_size(offset).text,
		text_of_size(end).text);
	return true;
}

void progress_erase(void)
{
	if (atomic_exchange(&is_shown, false))
		io_write(STDERR_FILENO, ERASE_LINE, sizeof(ERASE_LINE) - 1);
}
