#pragma once

#include "base/scope.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

PRINTF(1, 2) static inline void ignore(const char *format, ...)
{
}
