/* Looking at runs of bytes. */
#pragma once

#include <string.h>

#include "base/scope.h"

static inline bool bytes_are_zero(const char *bytes, size_t size)
{
	return size == 0 || (bytes[0] == '\0' && memcmp(bytes, bytes + 1, size - 1) == 0);
}
