/* A tar as a source. Of several entries with one name the last counts, as when it is unpacked. */
#include <string.h>

#include "source/kind.h"
#include "source/tar/reader.h"

#define READ_STEP (64 * KIB)

struct tar_name {
	const char *name;
	struct node node;
	bool is_excluded; /* it is kept, since a hard link to it may not be */
	bool lacks_data;  /* it is of an excluded file whose data was not stored */
};

struct tar {
	struct container container;
	ARRAY(struct tar_name *) names; /* sorted in the end */
};

struct tar_loader {
	struct tar *tar;
	const struct recipe *recipe;
	struct tar_reader *reader;
	struct storer storer;
	struct table by_name;
	size_t entries;
	uint64_t stored;
	bool stores_excluded, misses_excluded;
	struct error *err;
};

static void tar_cleanup(struct container *container)
{
	free(((struct tar *)container)->names.items);
}

static void tar_loader_cleanup(struct tar_loader *loader)
{
	table_cleanup(&loader->by_name);
	storer_cleanup(&loader->storer);
	tar_reader_free(loader->reader);
}

static bool has_name(const void *item, const void *name)
{
	return strcmp(((const struct tar_name *)item)->name, name) == 0;
}

static struct tar_name *find_name(const struct tar_loader *loader, const char *name)
{
	return table_find(&loader->by_name, hash_string(name, 0), has_name, name);
}

static int refuse(const struct tar_loader *loader, const struct tar_entry *entry,
		  const char *problem)
{
	return error_set(loader->err, -EINVAL, "%.*s: %s", NEWC_NAME_MAX, entry->name, problem);
}

static int store_data(struct tar_loader *loader, const char *name, struct node *node)
{
	char bytes[READ_STEP];
	int r;

	loader->stored += node->size;
	if (loader->stored > STREAM_UNPACKED_MAX)
		return error_set(loader->err, -EFBIG, "unpacks to more than the limit of 16 GiB");
	r = storer_begin_file(&loader->storer, name, node->size, loader->err);
	for (uint64_t done = 0; r == 0 && done < node->size; done += READ_STEP) {
		size_t size = MIN(READ_STEP, node->size - done);

		r = tar_reader_read(loader->reader, bytes, size);
		if (r == 0)
			r = storer_append(&loader->storer, bytes, size, loader->err);
	}
	return r < 0 ? r : storer_end_file(&loader->storer, &node->offset, loader->err);
}

static int describe_file(struct tar_loader *loader, const struct tar_entry *entry,
			 struct tar_name *name)
{
	struct container *container = &loader->tar->container;
	struct node *node = &name->node;

	node->image = &container->store.data.image;
	node->size = entry->size;
	if (node->size > NEWC_FILE_MAX)
		return name->is_excluded
			       ? 0
			       : refuse(loader, entry,
					"is 4 GiB or larger, which cpio cannot hold; exclude it");
	name->lacks_data = name->is_excluded && !entry->is_in_place && !loader->stores_excluded;
	if (node->size == 0 || name->lacks_data)
		return 0;
	/* In a pipe's spool the files are not aligned, and it is not where they could be shared. */
	if (!entry->is_in_place || (container->file.source.is_spool && !name->is_excluded))
		return store_data(loader, name->name, node);
	node->offset = entry->offset;
	if (node->offset + node->size > container->whole->size)
		return error_set(loader->err, -EBADMSG, "is a tar that is cut short inside %s",
				 name->name);
	return 0;
}

static int describe(struct tar_loader *loader, const struct tar_entry *entry, struct tar_name *name)
{
	struct node *node = &name->node;
	const char *target;

	if ((uint64_t)entry->uid >= UINT32_MAX || (uint64_t)entry->gid >= UINT32_MAX)
		return refuse(loader, entry, "its owner does not fit into 32 bits");
	if (!(entry->mode & S_IFMT))
		return refuse(loader, entry, "its type is unknown");
	*node = (struct node){ .mode = entry->mode,
			       .uid = entry->uid,
			       .gid = entry->gid,
			       .flags = NODE_IN_IMAGE | (entry->is_capable ? NODE_CAPABLE : 0) };
	node_adopt(node, entry->mtime, loader->recipe->rules);
	if (mode_is_device(node->mode))
		node->rdev = entry->rdev;
	if (!S_ISLNK(node->mode))
		return S_ISREG(node->mode) ? describe_file(loader, entry, name) : 0;
	if (!entry->target || !*entry->target || strlen(entry->target) > NEWC_TARGET_MAX)
		return refuse(loader, entry, "its target is empty, or longer than 4095 bytes");
	target = arena_string(&loader->tar->container.arena, entry->target);
	if (!target)
		return error_memory(loader->err);
	node_set_target(node, target);
	return 0;
}

/* The kernel never links symlinks, so those are repeated. */
static int describe_link(struct tar_loader *loader, const struct tar_entry *entry,
			 struct tar_name *name)
{
	AUTO_FREE char *first_name = strdup(entry->first_name);
	struct tar_name *first;

	if (!first_name)
		return error_memory(loader->err);
	first = name_normalise(first_name) ? NULL : find_name(loader, first_name);
	if (!first || S_ISDIR(first->node.mode))
		return refuse(loader, entry,
			      "is a hard link to a file that the tar does not have before it");
	if (entry->size > 0)
		return refuse(loader, entry,
			      "is a hard link that has data of its own; unpack the tar, and pack "
			      "it again");
	if (first->node.size > NEWC_FILE_MAX && !name->is_excluded)
		return refuse(loader, entry,
			      "is 4 GiB or larger, which cpio cannot hold; exclude it");
	if (!S_ISLNK(first->node.mode) && !(first->node.flags & NODE_LINKED))
		node_link(&first->node, name);
	name->node = first->node;
	name->lacks_data = first->lacks_data;
	loader->misses_excluded |= name->lacks_data && !name->is_excluded;
	return 0;
}

static int add_entry(struct tar_loader *loader, const struct tar_entry *entry)
{
	struct container *container = &loader->tar->container;
	struct tar_name *name = arena_new(&container->arena, struct tar_name);
	char *tidied = arena_string(&container->arena, entry->name);
	int r = container_check_limits(container, loader->entries++, loader->err);
	struct tar_name *earlier;
	const char *problem;

	if (r < 0)
		return r;
	if (!name || !tidied)
		return error_memory(loader->err);
	problem = name_normalise(tidied);
	if (!problem && !*tidied && (!S_ISDIR(entry->mode) || entry->first_name))
		problem = "the root must be a folder";
	if (problem)
		return refuse(loader, entry, problem);
	name->name = tidied;
	name->is_excluded = recipe_excludes_whole(loader->recipe, tidied, S_ISDIR(entry->mode));
	r = (entry->first_name ? describe_link : describe)(loader, entry, name);
	if (r < 0)
		return r;
	name->node.name = path_name(tidied);
	earlier = find_name(loader, tidied);
	if (earlier)
		*earlier = *name;
	else if (table_add(&loader->by_name, hash_string(tidied, 0), name) < 0 ||
		 array_push(&loader->tar->names, name) < 0)
		return error_memory(loader->err);
	return 0;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp((*(struct tar_name *const *)a)->name, (*(struct tar_name *const *)b)->name);
}

static int read_entries(struct tar_loader *loader, const struct file_image *open)
{
	struct cpio_input input = cpio_input_of_file(&open->source.fd, open->image.size);
	struct container *container = &loader->tar->container;
	struct tar_entry entry;
	int r = storer_init(&loader->storer, &container->store, container->whole,
			    &container->file.source, loader->recipe, loader->err);

	if (r == 0)
		r = tar_reader_new(&input, container->format == FORMAT_COMPRESSED_TAR,
				   &loader->reader, loader->err);
	while (r == 0 && !loader->misses_excluded &&
	       (r = tar_reader_next(loader->reader, &entry)) == 0 && entry.name)
		r = add_entry(loader, &entry);
	array_sort(&loader->tar->names, compare_names);
	return r < 0 ? r : storer_finish(&loader->storer, loader->err);
}

/* Excluded files take no room, unless a hard link turns out to need one: then it starts again. */
static int read_tar(struct container *container, const struct file_image *open,
		    const struct recipe *recipe, struct error *err)
{
	struct tar *tar = (struct tar *)container;
	AUTO(tar_loader) struct tar_loader first = { .tar = tar, .recipe = recipe, .err = err };
	AUTO(tar_loader) struct tar_loader second = first;
	int r = read_entries(&first, open);

	if (r < 0 || !first.misses_excluded)
		return r;
	store_cleanup(&container->store);
	container->store = (struct store){ 0 };
	tar->names.count = 0;
	second.stores_excluded = true;
	return read_entries(&second, open);
}

int tar_load(struct loader *loader, struct found *found, struct layer *layer)
{
	int r = loader_need_container(loader, found, layer,
				      &(struct container_kind){ .size = sizeof(struct tar),
								.read = read_tar,
								.cleanup = tar_cleanup });

	if (r < 0)
		return r;
	array_each(name, &((const struct tar *)layer->container)->names) {
		struct layer_item item = { .name = (*name)->name, .node = &(*name)->node };

		if (!(*name)->is_excluded && array_push(&layer->items, item) < 0)
			return error_memory(loader->err);
	}
	return 0;
}
