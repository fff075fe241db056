#include "program/chain.h"

#include <stdarg.h>
#include <stdio.h>

/* The middle of a longer chain is left out. */
#define LINKS_SHOWN 12

static void put_chain(FILE *out, const struct chain *chain, unsigned shown)
{
	if (!chain->by) {
		fputs(chain->name, out);
	} else if (shown == LINKS_SHOWN) {
		while (chain->by)
			chain = chain->by;
		fprintf(out, "%s needs ..., which", chain->name);
	} else {
		put_chain(out, chain->by, shown + 1);
		fprintf(out, " needs %s%s, which", chain->role ?: "", chain->name);
	}
}

void chain_record(const struct chain *chain, struct error *err, const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	va_list arguments;

	if (out) {
		put_chain(out, chain, 0);
		fputc(' ', out);
		va_start(arguments, format);
		vfprintf(out, format, arguments);
		va_end(arguments);
	}
	error_record(err, -EUNMET, false, "%s", out && fclose(out) == 0 ? text : "out of memory");
}
