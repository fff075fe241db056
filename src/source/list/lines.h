/* The bytes of a list into lines: its encoding, its line ends and the limit on a line. */
#pragma once

#include "source/list/parse.h"

/* May change `line`, which has no line end and at most LIST_LINE_MAX bytes. */
typedef int (*list_line_fn)(void *context, char *line, unsigned number);

/* Stops at the first error, and puts the list's label and the line's number before it. */
int list_each_line(const struct list_text *text, list_line_fn visit, void *context,
		   struct error *err);
