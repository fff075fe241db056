#include "base/arena.h"

#include <string.h>

#define BLOCK_MIN ((size_t)256)
#define BLOCK_MAX ((size_t)(256 * KIB))

struct arena_block {
	struct arena_block *older;
	size_t used, size;
	uint64_t bytes[];
};

static struct arena_block *arena_extend(struct arena *arena, size_t wanted)
{
	size_t size = MAX(wanted, MIN(MAX(arena->size, BLOCK_MIN), BLOCK_MAX));
	struct arena_block *block = calloc(1, sizeof(*block) + size);

	if (!block)
		return NULL;
	block->older = arena->newest;
	block->size = size;
	arena->newest = block;
	arena->size += size;
	return block;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	struct arena_block *block = arena->newest;

	size = round_up(size, sizeof(uint64_t));
	if (!block || block->size - block->used < size)
		block = arena_extend(arena, size);
	if (!block)
		return NULL;
	block->used += size;
	return (char *)block->bytes + block->used - size;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	void *copy = arena_alloc(arena, size + 1);

	return copy ? memcpy(copy, bytes, size) : NULL;
}

char *arena_string(struct arena *arena, const char *string)
{
	return arena_copy(arena, string, strlen(string));
}

void arena_cleanup(struct arena *arena)
{
	while (arena->newest) {
		struct arena_block *block = arena->newest;

		arena->newest = block->older;
		free(block);
	}
	arena->size = 0;
}
