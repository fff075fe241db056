#include "source/container.h"

#include "format/newc.h"

void container_release(struct container *container)
{
	if (!container || atomic_fetch_sub(&container->references, 1) > 1)
		return;
	container->cleanup(container);
	store_cleanup(&container->store);
	remote_free(container->remote);
	arena_cleanup(&container->arena);
	free(container);
}

int container_check_limits(const struct container *container, size_t count, struct error *err)
{
	if (count >= ENTRIES_MAX || container->arena.size > CONTAINER_NAMES_MAX)
		return error_set(err, -E2BIG, "has more than %d entries, or 256 MiB of names",
				 ENTRIES_MAX);
	return 0;
}
