#include "source/remarks.h"

#include <stdarg.h>
#include <stdio.h>

/* An initramfs can draw a remark for each of its members. */
#define REMARKS_SIZE_MAX (16 * MIB)

void remarks_add(struct remarks *remarks, const char *format, ...)
{
	char text[2 * PATH_MAX];
	const char *kept = NULL;
	va_list args;

	if (remarks->arena.size < REMARKS_SIZE_MAX) {
		va_start(args, format);
		vsnprintf(text, sizeof(text), format, args);
		va_end(args);
		kept = arena_string(&remarks->arena, text);
	}
	if (!kept || array_push(&remarks->texts, kept) < 0)
		remarks->dropped++;
}

void remarks_cleanup(struct remarks *remarks)
{
	free(remarks->texts.items);
	arena_cleanup(&remarks->arena);
}
