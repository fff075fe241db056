#include "base/hash.h"

#include <string.h>

/* Compiled in, so that there is no library to depend on at run time. */
#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
	return XXH3_64bits_withSeed(bytes, size, seed);
}

uint64_t hash_string(const char *string, uint64_t seed)
{
	return hash_bytes(string, strlen(string), seed);
}
