#include "source/container.h"

#include "source/kind.h"

void container_release(struct container *container)
{
	if (!container || atomic_fetch_sub(&container->references, 1) > 1)
		return;
	container->cleanup(container);
	store_cleanup(&container->store);
	remote_free(container->remote);
	diagnostics_cleanup(&container->diagnostics);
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

static int read_file(struct container *container, const struct container_kind *kind,
		     const struct recipe *recipe, struct error *err)
{
	const struct source_file *file = &container->file.source;
	AUTO_CLOSE int fd = source_file_open(file, err);
	struct file_image open = container->file;
	int result, r;

	if (fd < 0)
		return fd;
	open.source.fd = fd;
	open.source.steady = true; /* until the check below */
	result = kind->read(container, &open, recipe, err);
	r = source_file_check(file, fd, err);
	if (r < 0 || result == 0)
		return r;
	return error_context(err, result, "%s", container->key.folder ?: file->path);
}

/* Makes *string the container's own. False without memory. */
static bool keep(struct container *container, const char **string)
{
	return !*string || (*string = arena_string(&container->arena, *string));
}

int container_read(struct found *found, const struct container_kind *kind,
		   const struct recipe *recipe, struct container **result, struct error *err)
{
	struct container *container = *result = calloc(1, kind->size);

	if (!container)
		return error_memory(err);
	atomic_init(&container->references, 1);
	container->format = found->format;
	container->key = found->key;
	container->cleanup = kind->cleanup;
	container->diagnostics.keeps = true;
	container->remote = TAKE(found->remote);
	container->file = found->file;
	container->whole =
		found->bytes == &found->file.image ? &container->file.image : found->bytes;
	if (!keep(container, &container->file.source.path) ||
	    !keep(container, &container->key.choice) || !keep(container, &container->key.folder))
		return error_memory(err);
	return read_file(container, kind, recipe, err);
}

int loader_need_container(struct loader *loader, struct found *found, struct layer *layer,
			  const struct container_kind *kind)
{
	int r = layer->container ? 0
				 : container_read(found, kind, loader->recipe, &layer->container,
						  loader->err);

	if (r != 0)
		return r;
	array_each(kept, &layer->container->diagnostics.kept)
		diagnose(&loader->stack->diagnostics, kept->severity, kept->code, kept->name,
			 "%s: %s", layer->label, kept->message);
	return 0;
}
