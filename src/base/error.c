#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

#define APPENDED_MAX (64 * KIB)

void error_cleanup(struct error *err)
{
	free(err->message);
	*err = (struct error){ 0 };
}

const char *error_message(const struct error *err)
{
	return err->message ? err->message : strerror(-err->code);
}

void error_keep_first(struct error *to, struct error *from)
{
	if (to->code == 0) {
		*to = *from;
		*from = (struct error){ 0 };
	}
	error_cleanup(from);
}

static bool has_part(const char *message, const char *part)
{
	size_t length = strlen(part);

	for (const char *at = message; (at = strstr(at, part)); at++)
		if ((at == message || at[-1] == ' ') && (!at[length] || at[length] == ';'))
			return true;
	return false;
}

void error_append(struct error *to, struct error *from)
{
	const char *before = to->message, *more = error_message(from);
	char *message;

	if (before && from->code < 0 && strlen(before) > APPENDED_MAX)
		more = "and more";
	if (before && from->code < 0 && !has_part(before, more) &&
	    asprintf(&message, "%s; %s", before, more) >= 0) {
		free(to->message);
		to->message = message;
	}
	error_keep_first(to, from);
}

/* NULL without memory: error_message() then falls back on the code. */
PRINTF(2, 0) static char *compose(const char *tail, const char *format, va_list args)
{
	AUTO_FREE char *head = NULL;
	char *whole;

	if (vasprintf(&whole, format, args) < 0)
		return NULL;
	if (!tail)
		return whole;
	head = whole;
	return asprintf(&whole, "%s: %s", head, tail) < 0 ? NULL : whole;
}

void error_record(struct error *err, int code, bool with_cause, const char *format, ...)
{
	va_list args;
	char *message;

	assert(code < 0);
	va_start(args, format);
	message = compose(with_cause ? strerror(-code) : NULL, format, args);
	va_end(args);
	free(err->message);
	*err = (struct error){ .code = code, .message = message };
}

void error_add_context(struct error *err, const char *format, ...)
{
	va_list args;
	char *message;

	va_start(args, format);
	message = compose(error_message(err), format, args);
	va_end(args);
	free(err->message);
	err->message = message;
}
