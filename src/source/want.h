/* Something installed that is asked for by name, in a list or on the command line. */
#pragma once

#include "base/array.h"

enum want_kind {
	WANT_PROGRAM,
	WANT_LIBRARY,
	WANT_MODULE,
	WANT_FIRMWARE,
};

struct want {
	enum want_kind kind;
	const char *name;
	bool is_optional;
	const char *label; /* of the list, or the option */
	unsigned line;     /* of the list, or 0 */
	unsigned layer;    /* of the list; 0 for the command line, which comes before them all */
};

typedef ARRAY(struct want) want_array;
