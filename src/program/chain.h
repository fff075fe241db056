/* Why something is needed, for messages: "mkfs.xfs needs libinih.so.1, which is not in ...". */
#pragma once

#include "base/error.h"

/* "It would not start": what tells a fault in a program from a failure to read it. */
#define EUNMET ENOEXEC

struct chain {
	const struct chain *by; /* NULL for what was asked for */
	const char *role;       /* such as "the interpreter "; or NULL */
	const char *name;
};

void chain_record(const struct chain *chain, struct error *err, const char *format, ...)
	PRINTF(3, 4);

/* Evaluates to -EUNMET. The text continues a sentence that begins with the last name. */
#define chain_fail(chain, err, ...) (chain_record(chain, err, __VA_ARGS__), -EUNMET)
