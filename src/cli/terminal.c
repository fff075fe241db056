#include "cli/terminal.h"

#include <stdarg.h>
#include <syslog.h>

#include "base/io.h"
#include "base/text.h"
#include "cli/cli.h"

#define BAR_WIDTH 30
#define FRAME (SECOND / 10)
#define ERASE_LINE "\r\033[K"

static int64_t next_frame = INT64_MAX;
static atomic_bool is_shown;

static bool uses_syslog;
static atomic_bool has_lost_line; /* of the output, for want of memory */

void bar_put(FILE *out, double share, int width, const char *full, const char *empty)
{
	for (int column = 0; column < width; column++)
		fputs(column + 0.5 <= share * width ? full : empty, out);
}

static bool progress_show(void *context, uint64_t offset, uint64_t end)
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

void say_to_syslog(void)
{
	openlog("vcpio", LOG_PID, LOG_DAEMON);
	uses_syslog = true;
}

/* The formatted text with its names escaped: a new string, or NULL without memory. */
PRINTF(1, 0) static char *escaped(const char *format, va_list args)
{
	AUTO_FREE char *raw = NULL;
	char *text;
	size_t size;
	FILE *out;

	if (vasprintf(&text, format, args) < 0)
		return NULL;
	raw = TAKE(text);
	out = open_memstream(&text, &size);
	if (!out)
		return NULL;
	text_put_escaped(out, raw);
	if (ferror(out) | fclose(out))
		free(TAKE(text));
	return text;
}

void say(const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list args;

	va_start(args, format);
	text = escaped(format, args);
	va_end(args);
	progress_erase();
	if (uses_syslog)
		syslog(LOG_WARNING, "%s", text ? text : "out of memory");
	else
		fprintf(stderr, "vcpio: %s\n", text ? text : "out of memory");
}

void put_line(const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list args;

	va_start(args, format);
	text = escaped(format, args);
	va_end(args);
	if (text)
		puts(text);
	else
		has_lost_line = true;
}

static void tell(void *context, const struct diagnostic *diagnostic)
{
	static const char *const prefixes[SEVERITY_COUNT] = { "note: ", "warning: ", "" };

	say("%s%s", uses_syslog ? "" : prefixes[diagnostic->severity], diagnostic->message);
}

static struct diagnostics sink = { .tell = tell };

struct diagnostics *terminal_sink(void)
{
	return &sink;
}

const struct env *terminal_env(void)
{
	static const struct env env = { .diagnostics = &sink };

	return &env;
}

void terminal_catch_endings(void (*handler)(int))
{
	static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESETHAND }, before;

	for (size_t i = 0; i < COUNT_OF(endings); i++)
		if (sigaction(endings[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
			sigaction(endings[i], &action, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL); /* if it were ignored, no child's status could be had */
}

/* The handler is reset on entry, so the raised signal ends the process once this returns. */
static void end_by_signal(int number)
{
	temporary_abandon();
	progress_erase();
	raise(number);
}

struct env terminal_env_for_saving(bool is_quiet)
{
	terminal_catch_endings(end_by_signal);
	signal(SIGXFSZ, SIG_IGN);
	if (!is_quiet && isatty(STDERR_FILENO))
		next_frame = clock_now(CLOCK_MONOTONIC) + SECOND;
	return (struct env){ .diagnostics = &sink, .proceed = progress_show };
}

int exit_usage(const char *command, const char *format, ...)
{
	char problem[PATH_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(problem, sizeof(problem), format, args);
	va_end(args);
	say("%s; see vcpio %s%s--help", problem, command, *command ? " " : "");
	return EXIT_USAGE;
}

int exit_with(const char *command, int r, const struct error *err)
{
	bool is_written = fflush(stdout) == 0 && !ferror(stdout);

	if (r < 0 && strcmp(diagnostic_of(err).code, CODE_USAGE) == 0)
		return exit_usage(command, "%s", error_message(err));
	if (r < 0)
		say("%s", error_message(err));
	else if (!is_written)
		say("standard output: cannot write: %s", strerror(errno));
	else if (has_lost_line)
		say("out of memory");
	return r == 0 && is_written && !has_lost_line ? EXIT_SUCCESS : EXIT_FAILURE;
}
