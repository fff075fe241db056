#include "check/findings.h"

#include <stdarg.h>
#include <stdio.h>

/* Room for a name, the path of an interpreter, and the words around them. */
#define MESSAGE_MAX (3 * PATH_MAX)

PRINTF(3, 0)
static void tell(const struct findings *findings, struct finding finding, const char *format,
		 va_list args)
{
	char message[MESSAGE_MAX];

	if (!findings->tell)
		return;
	vsnprintf(message, sizeof(message), format, args);
	finding.message = message;
	findings->tell(findings->context, &finding);
}

void findings_fail(struct findings *findings, const char *name, const char *format, ...)
{
	va_list args;

	findings->errors++;
	va_start(args, format);
	tell(findings, (struct finding){ .is_error = true, .name = name }, format, args);
	va_end(args);
}

void findings_warn(struct findings *findings, const char *name, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	tell(findings, (struct finding){ .is_error = false, .name = name }, format, args);
	va_end(args);
}
