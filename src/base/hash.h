/* Fast hashes (XXH3) for tables and for noticing accidental differences. */
#pragma once

#include "base/scope.h"

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);
uint64_t hash_string(const char *string, uint64_t seed);
