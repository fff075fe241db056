#include "cli/message.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <syslog.h>

#include "base/text.h"
#include "cli/progress.h"

static bool uses_syslog;
static atomic_size_t warning_count;

size_t warnings_said(void)
{
	return atomic_load(&warning_count);
}

void say_to_syslog(void)
{
	openlog("vcpio", LOG_PID, LOG_DAEMON);
	uses_syslog = true;
}

/* NULL without memory. */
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
	fclose(out);
	return text;
}

PRINTF(2, 0) static void say_with(const char *kind, const char *format, va_list args)
{
	AUTO_FREE char *text = escaped(format, args);

	progress_erase();
	if (uses_syslog)
		syslog(LOG_WARNING, "%s", text ? text : "out of memory");
	else
		fprintf(stderr, "vcpio: %s%s\n", kind, text ? text : "out of memory");
}

void say(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say_with("", format, args);
	va_end(args);
}

void say_warning(const char *format, ...)
{
	va_list args;

	atomic_fetch_add(&warning_count, 1);
	va_start(args, format);
	say_with("warning: ", format, args);
	va_end(args);
}

void put_line(const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list args;

	va_start(args, format);
	text = escaped(format, args);
	va_end(args);
	puts(text ? text : "out of memory");
}

int exit_failing(const struct error *err)
{
	say("%s", error_message(err));
	return EXIT_FAILURE;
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

int exit_with(int r, const struct error *err)
{
	bool is_written = fflush(stdout) == 0 && !ferror(stdout);

	if (r < 0)
		return exit_failing(err);
	if (!is_written)
		say("standard output: cannot write: %s", strerror(errno));
	return is_written ? EXIT_SUCCESS : EXIT_FAILURE;
}
