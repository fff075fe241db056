#include "inspect/breakdown.h"

#include <string.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/text.h"

#define FOLDERS_SIZE_MAX (256 * MIB)

struct folder_sum {
	const char *name;
	uint64_t bytes;
	uint64_t largest_child;
};

void breakdown_cleanup(struct breakdown *breakdown)
{
	table_cleanup(&breakdown->by_folder);
	arena_cleanup(&breakdown->arena);
}

static bool outweighs(const char *name, uint64_t bytes, const struct weight *other)
{
	return bytes > other->bytes || (bytes == other->bytes && strcmp(name, other->name) < 0);
}

static void rank(struct ranking *ranking, const char *name, uint64_t bytes)
{
	size_t at = ranking->count;

	while (at > 0 && outweighs(name, bytes, &ranking->weights[at - 1]))
		at--;
	if (at == BREAKDOWN_LARGEST)
		return;
	ranking->count = MIN(ranking->count + 1, BREAKDOWN_LARGEST);
	memmove(&ranking->weights[at + 1], &ranking->weights[at],
		(ranking->count - 1 - at) * sizeof(struct weight));
	stpcpy(ranking->weights[at].name, name);
	ranking->weights[at].bytes = bytes;
}

static bool has_name(const void *folder, const void *name)
{
	return strcmp(((const struct folder_sum *)folder)->name, name) == 0;
}

static struct folder_sum *folder_named(struct breakdown *breakdown, const char *name)
{
	uint64_t hash = hash_string(name, 0);
	struct folder_sum *folder = table_find(&breakdown->by_folder, hash, has_name, name);

	if (folder)
		return folder;
	folder = arena_new(&breakdown->arena, struct folder_sum);
	if (!folder || !(folder->name = arena_string(&breakdown->arena, name)) ||
	    table_add(&breakdown->by_folder, hash, folder) < 0)
		return NULL;
	return folder;
}

static int add_to_folders(struct breakdown *breakdown, const char *name, uint64_t bytes,
			  struct error *err)
{
	char path[NEWC_NAMESIZE_MAX];
	uint64_t child = 0;

	stpcpy(path, name);
	for (char *slash; (slash = strrchr(path, '/')) && slash > path;) {
		struct folder_sum *folder;

		*slash = '\0';
		if (breakdown->arena.size > FOLDERS_SIZE_MAX)
			return error_set(err, -E2BIG, "has more than 256 MiB of folder names");
		folder = folder_named(breakdown, path);
		if (!folder)
			return error_memory(err);
		folder->bytes += bytes;
		folder->largest_child = MAX(folder->largest_child, child);
		child = folder->bytes;
	}
	return 0;
}

static int count_member(void *context, const struct cpio_member *member, struct error *err)
{
	struct breakdown *breakdown = context;
	const char *name = member->name + (text_starts_with(member->name, "./") ? 2 : 0);

	if (member_is_filler(member))
		return 0;
	breakdown->entries += !member_is_trailer(member);
	if (!member->packed) {
		breakdown->headers +=
			NEWC_HEADER_SIZE + MIN(strlen(member->name) + 1, member->header.namesize);
		breakdown->data += member->header.size;
	}
	if (!S_ISREG(member->header.mode) || member->header.size == 0)
		return 0;
	breakdown->content += member->header.size;
	rank(&breakdown->files, name, member->header.size);
	return add_to_folders(breakdown, name, member->header.size, err);
}

static int count_segment(void *context, const struct cpio_segment *segment, struct error *err)
{
	((struct breakdown *)context)->compressed += segment->codec ? segment->size : 0;
	return 0;
}

static int count_bootconfig(void *context, uint64_t offset, uint64_t size, struct error *err)
{
	((struct breakdown *)context)->bootconfig = size;
	return 0;
}

const struct cpio_visitor breakdown_visitor = {
	.member = count_member,
	.segment_end = count_segment,
	.bootconfig = count_bootconfig,
};

/* A folder that is nine tenths one subfolder tells nothing that the subfolder does not. */
void breakdown_finish(struct breakdown *breakdown)
{
	table_each(slot, &breakdown->by_folder) {
		const struct folder_sum *folder = slot->item;

		if (folder->largest_child < folder->bytes - folder->bytes / 10)
			rank(&breakdown->folders, folder->name, folder->bytes);
	}
}
