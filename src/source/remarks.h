/* Warnings about sources, kept for whoever decides which of them to tell. Zeroed to begin with. */
#pragma once

#include "base/arena.h"
#include "base/array.h"

struct remarks {
	string_array texts;
	size_t dropped; /* past a great many, or without memory, they are only counted */
	struct arena arena;
};

void remarks_add(struct remarks *remarks, const char *format, ...) PRINTF(2, 3);
void remarks_cleanup(struct remarks *remarks);
