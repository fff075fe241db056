#include "base/arena.h"

#define BLOCK_MIN ((size_t)256)
#define BLOCK_MAX ((size_t)(256 * KIB))

struct arena_block {
	struct arena_block *older;
	size_t used, size;
	uint64_t bytes[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
	struct arena_block *block = arena->newest;

	size = round_up(size, sizeof(uint64_t));
	if (!block || block->size - block->used < size) {
		size_t room = MAX(size, MIN(MAX(arena->size, BLOCK_MIN), BLOCK_MAX));

		block = calloc(1, sizeof(*block) + room);
		if (!block)
			return NULL;
		block->older = arena->newest;
		block->size = room;
		arena->newest = block;
		arena->size += room;
	}
	block->used += size;
	return (char *)block->bytes + block->used - size;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	void *copy = arena_alloc(arena, size + 1);

	return copy && size > 0 ? memcpy(copy, bytes, size) : copy;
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
