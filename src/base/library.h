/* Libraries that only some commands need are loaded on first use. */
#pragma once

#include "base/error.h"

struct symbol {
	const char *name;
	void *pointer; /* to a function pointer */
};

/* Declares a member that has the name and type of a library's function. */
#define FUNCTION(name) __typeof__(name) *name
/* Describes a member of *state that FUNCTION() has declared. */
#define SYMBOL(state, function)                                                                    \
	((struct symbol){ .name = #function, .pointer = &(state)->function })

/* The library stays loaded. */
int library_load(const char *library, const struct symbol *symbols, size_t count,
		 struct error *err);
/* Calls library_load() with the SYMBOL()s that follow `err`. */
#define LIBRARY_LOAD(library, err, ...)                                                            \
	({                                                                                         \
		const struct symbol symbols_[] = { __VA_ARGS__ };                                  \
		library_load(library, symbols_, COUNT_OF(symbols_), err);                          \
	})
