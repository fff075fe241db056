#include "source/initramfs.h"

#include <string.h>

#include "base/hash.h"
#include "source/kind.h"

#define NAMES_SIZE_MAX (256 * MIB)

void initramfs_release(struct initramfs *initramfs)
{
	if (!initramfs || atomic_fetch_sub(&initramfs->references, 1) > 1)
		return;
	remote_free(initramfs->remote);
	free(initramfs->members.items);
	free(initramfs->segments.items);
	arena_cleanup(&initramfs->arena);
	free(initramfs);
}

static int keep_member(void *context, const struct cpio_member *member, struct error *err)
{
	struct initramfs *initramfs = context;
	struct cpio_member kept = *member;

	if (initramfs->members.count >= ENTRIES_MAX || initramfs->arena.size > NAMES_SIZE_MAX)
		return error_set(err, -E2BIG, "has more than %d entries, or 256 MiB of names",
				 ENTRIES_MAX);
	kept.name = arena_string(&initramfs->arena, member->name);
	if (member->target)
		kept.target = arena_string(&initramfs->arena, member->target);
	if (!kept.name || (member->target && !kept.target) ||
	    array_push(&initramfs->members, kept) < 0)
		return error_memory(err);
	return 0;
}

static int keep_segment(void *context, const struct cpio_segment *segment, struct error *err)
{
	struct initramfs *initramfs = context;
	struct indexed_segment indexed = { .segment = *segment };

	if (segment->flaw)
		return error_set(err, -EBADMSG, "%s; recompress it", segment->flaw);
	if (initramfs->segments.count > 0)
		indexed.first = array_last(&initramfs->segments)->first +
				array_last(&initramfs->segments)->count;
	indexed.count = initramfs->members.count - indexed.first;
	return array_push(&initramfs->segments, indexed) < 0 ? error_memory(err) : 0;
}

static int keep_bootconfig(void *context, uint64_t offset, uint64_t size, struct error *err)
{
	((struct initramfs *)context)->bootconfig = offset;
	return 0;
}

static int index_file(struct initramfs *initramfs, struct error *err)
{
	static const struct cpio_visitor visitor = {
		.member = keep_member,
		.segment_end = keep_segment,
		.bootconfig = keep_bootconfig,
	};
	const struct source_file *file = &initramfs->file.source;
	AUTO_CLOSE int fd = source_file_open(file, err);
	struct cpio_input input = cpio_input_of_file(&fd, file->stamp.size);
	int walked, r;

	if (fd < 0)
		return fd;
	walked = cpio_walk(&input, &visitor, initramfs, err);
	r = source_file_check(file, fd, err);
	if (r < 0 || walked == 0)
		return r;
	return error_context(err, walked, "%s", file->path);
}

static int initramfs_new(struct found *found, struct initramfs **result, struct error *err)
{
	AUTO(initramfs) struct initramfs *initramfs = calloc(1, sizeof(*initramfs));
	int r;

	if (!initramfs)
		return error_memory(err);
	atomic_init(&initramfs->references, 1);
	initramfs->remote = TAKE(found->remote);
	initramfs->file = found->file;
	initramfs->file.source.path = arena_string(&initramfs->arena, found->file.source.path);
	initramfs->bytes = initramfs->remote ? found->bytes : &initramfs->file.image;
	initramfs->bootconfig = initramfs->bytes->size;
	r = initramfs->file.source.path ? index_file(initramfs, err) : error_memory(err);
	if (r == 0)
		*result = TAKE(initramfs);
	return r;
}

static uint64_t hash_of(const struct source_file *file)
{
	return hash_string(file->path, hash_bytes(&file->stamp, sizeof(file->stamp), 0));
}

static bool is_index_of(const void *item, const void *key)
{
	const struct source_file *a = &((const struct initramfs *)item)->file.source, *b = key;

	return stamp_equal(&a->stamp, &b->stamp) && strcmp(a->path, b->path) == 0;
}

static struct initramfs *find_index(const struct stack *stack, const struct source_file *file)
{
	return stack ? table_find(&stack->initramfs_by_stamp, hash_of(file), is_index_of, file)
		     : NULL;
}

static bool is_initramfs(const struct found *found)
{
	return cpio_is_image(found->magic, found->magic_size);
}

static int load_initramfs(struct loader *loader, struct found *found, struct layer *layer)
{
	const struct source_file *file = &found->file.source;
	struct stack *stack = loader->stack;
	struct initramfs *known = find_index(stack, file) ?: find_index(loader->previous, file);
	int r = known ? 0 : initramfs_new(found, &layer->initramfs, loader->err);
	const char *obstacle;

	if (r < 0)
		return r;
	if (known) {
		atomic_fetch_add(&known->references, 1);
		layer->initramfs = known;
	}
	obstacle = layer->initramfs->remote ? remote_obstacle(layer->initramfs->remote) : NULL;
	if (obstacle)
		remarks_add(&stack->remarks, "%s: read through the mount: %s", layer->label,
			    obstacle);
	stack->is_private |= layer->initramfs->bytes->is_private;
	if (!find_index(stack, file) &&
	    table_add(&stack->initramfs_by_stamp, hash_of(file), layer->initramfs) < 0)
		return error_memory(loader->err);
	return 0;
}

const struct source_kind initramfs_kind = { .claims = is_initramfs, .load = load_initramfs };
