/* Many small allocations that are freed together. A zeroed arena is empty. Not thread-safe. */
#pragma once

#include <stddef.h>

#include "base/scope.h"

struct arena {
	struct arena_block *newest;
	size_t size; /* bytes taken from malloc */
};

/* These return NULL without memory. */
void *arena_alloc(struct arena *arena, size_t size);                   /* zeroed */
void *arena_copy(struct arena *arena, const void *bytes, size_t size); /* adds a NUL */
char *arena_string(struct arena *arena, const char *string);

#define arena_new(arena, type) ((type *)arena_alloc(arena, sizeof(type)))

void arena_cleanup(struct arena *arena);
