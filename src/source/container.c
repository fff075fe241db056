#include "source/container.h"

#include "source/kind.h"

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

static int read_container(struct loader *loader, struct container *container,
			  const struct container_kind *kind)
{
	const struct source_file *file = &container->file.source;
	AUTO_CLOSE int fd = source_file_open(file, loader->err);
	struct file_image open = container->file;
	int result, r;

	if (fd < 0)
		return fd;
	open.source.fd = fd;
	open.source.steady = true; /* until the check below */
	result = kind->read(container, &open, loader->recipe, loader->err);
	r = source_file_check(file, fd, loader->err);
	if (r < 0 || result == 0)
		return r;
	return error_context(loader->err, result, "%s", file->path);
}

int loader_need_container(struct loader *loader, struct found *found, struct layer *layer,
			  const struct container_kind *kind)
{
	struct container *container;

	if (layer->container)
		return 0;
	container = layer->container = calloc(1, kind->size);
	if (!container)
		return error_memory(loader->err);
	atomic_init(&container->references, 1);
	container->format = found->format;
	container->cleanup = kind->cleanup;
	container->remote = TAKE(found->remote);
	container->file = found->file;
	container->file.source.path = arena_string(&container->arena, found->file.source.path);
	container->whole = container->remote ? found->bytes : &container->file.image;
	return container->file.source.path ? read_container(loader, container, kind)
					   : error_memory(loader->err);
}
