/* Libraries that only some commands need are loaded on first use. */
#pragma once

#include "base/error.h"

struct symbol {
	const char *name;
	void *pointer; /* to a function pointer */
};

/* Declares a member that has the name and type of a library's function, and describes that member.
 */
#define FUNCTION(name) __typeof__(name) *name
#define SYMBOL(state, function)                                                                    \
	((struct symbol){ .name = #function, .pointer = &(state)->function })

/* The library stays loaded. */
int library_load(const char *library, const struct symbol *symbols, size_t count,
		 struct error *err);
