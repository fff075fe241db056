#include "job/breakdown.h"

#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "copy/survey.h"

#define FOLDERS_SIZE_MAX (256 * MIB)

/* Known by its parent and the rest of its name, so that no name is hashed or kept twice. */
struct folder_sum {
	struct folder_sum *parent; /* NULL at the top */
	struct folder_sum *older;  /* the one that was made before it */
	const char *path;          /* of a file in it; the name is the first `length` bytes */
	size_t length;
	uint64_t bytes; /* of its own files, until breakdown_finish() adds the subfolders */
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

static size_t own_start(const struct folder_sum *folder)
{
	return folder->parent ? folder->parent->length : 0;
}

static bool same_folder(const void *item, const void *key)
{
	const struct folder_sum *a = item, *b = key;
	size_t start = own_start(a);

	return a->parent == b->parent && a->length == b->length &&
	       memcmp(a->path + start, b->path + start, a->length - start) == 0;
}

/* `*kept` is the copy of the path that its new folders share, once there is one. */
static struct folder_sum *find_or_add(struct breakdown *breakdown, const struct folder_sum *key,
				      const char **kept)
{
	size_t start = own_start(key);
	uint64_t hash = hash_bytes(key->path + start, key->length - start, (uintptr_t)key->parent);
	struct folder_sum *folder = table_find(&breakdown->by_folder, hash, same_folder, key);

	if (folder)
		return folder;
	if (!*kept)
		*kept = arena_string(&breakdown->arena, key->path);
	folder = arena_new(&breakdown->arena, struct folder_sum);
	if (!*kept || !folder || table_add(&breakdown->by_folder, hash, folder) < 0)
		return NULL;
	*folder = (struct folder_sum){ .parent = key->parent,
				       .older = breakdown->newest,
				       .path = *kept,
				       .length = key->length };
	breakdown->newest = folder;
	return folder;
}

static int add_to_folders(struct breakdown *breakdown, const char *name, uint64_t bytes,
			  struct error *err)
{
	struct folder_sum *folder = NULL;
	const char *kept = NULL;

	if (breakdown->arena.size > FOLDERS_SIZE_MAX)
		return error_set(err, -E2BIG, "has more than 256 MiB of folder names");
	for (const char *slash = name; *slash && (slash = strchr(slash + 1, '/'));) {
		struct folder_sum key = { .parent = folder, .path = name, .length = slash - name };

		folder = find_or_add(breakdown, &key, &kept);
		if (!folder)
			return error_memory(err);
	}
	if (folder)
		folder->bytes += bytes;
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

static const struct cpio_visitor breakdown_visitor = {
	.member = count_member,
	.segment_end = count_segment,
	.bootconfig = count_bootconfig,
};

/* A folder that is nine tenths one subfolder tells nothing that the subfolder does not. */
static void breakdown_finish(struct breakdown *breakdown)
{
	char name[NEWC_NAMESIZE_MAX];

	/* A folder is older than all that it holds, so its sum is complete when its turn comes. */
	for (const struct folder_sum *folder = breakdown->newest; folder; folder = folder->older) {
		struct folder_sum *parent = folder->parent;

		if (parent) {
			parent->bytes += folder->bytes;
			parent->largest_child = MAX(parent->largest_child, folder->bytes);
		}
		if (folder->largest_child >= folder->bytes - folder->bytes / 10)
			continue;
		*(char *)mempcpy(name, folder->path, folder->length) = '\0';
		rank(&breakdown->folders, name, folder->bytes);
	}
}

int job_explain(const struct view *view, struct breakdown *breakdown, struct error *err)
{
	const struct image *image = view->image;
	struct file_sink sink = dry_sink_of(-1);
	AUTO_CLOSE int source = -1;
	int r = view_walk(view, &breakdown_visitor, breakdown, err);

	if (r < 0)
		return r;
	breakdown_finish(breakdown);
	breakdown->size = image->size;
	breakdown->is_on_disk =
		!view->layout && !view->archive.remote &&
		extents_count_space(view->archive.file.source.fd, &breakdown->space) == 0;
	source = survey_open_source(image);
	if (source >= 0)
		sink.sink.block = clone_block_size(source);
	if (source >= 0 && sink.sink.probe(&sink.sink, source) == REASON_NONE)
		breakdown->sharing.better_align = image->misfit_blocks & sink.sink.block;
	return copy_range(image, 0, image->size, &sink.sink, &view->request.save.copy,
			  &breakdown->sharing, err);
}
