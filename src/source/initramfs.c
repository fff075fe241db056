#include "source/initramfs.h"

#define NAMES_SIZE_MAX (256 * MIB)

struct initramfs *initramfs_hold(struct initramfs *image)
{
	atomic_fetch_add(&image->references, 1);
	return image;
}

void initramfs_release(struct initramfs *image)
{
	if (!image || atomic_fetch_sub(&image->references, 1) > 1)
		return;
	free(image->members.items);
	free(image->segments.items);
	arena_cleanup(&image->arena);
	free(image);
}

static int keep_member(void *context, const struct cpio_member *member, struct error *err)
{
	struct initramfs *image = context;
	struct cpio_member kept = *member;

	if (image->members.count >= ENTRIES_MAX || image->arena.size > NAMES_SIZE_MAX)
		return error_set(err, -E2BIG, "has more than %d entries, or 256 MiB of names",
				 ENTRIES_MAX);
	kept.name = arena_string(&image->arena, member->name);
	if (member->target)
		kept.target = arena_string(&image->arena, member->target);
	if (!kept.name || (member->target && !kept.target) || array_push(&image->members, kept) < 0)
		return error_memory(err);
	image->entries += !member_is_trailer(member) && !member_is_filler(member);
	return 0;
}

static int keep_segment(void *context, const struct cpio_segment *segment, struct error *err)
{
	struct initramfs *image = context;

	if (segment->flaw)
		return error_set(err, -EBADMSG, "%s; recompress it", segment->flaw);
	return array_push(&image->segments, *segment) < 0 ? error_memory(err) : 0;
}

static int keep_bootconfig(void *context, uint64_t offset, uint64_t size, struct error *err)
{
	((struct initramfs *)context)->bootconfig = offset;
	return 0;
}

static int index_file(struct initramfs *image, struct error *err)
{
	static const struct cpio_visitor visitor = {
		.member = keep_member,
		.segment_end = keep_segment,
		.bootconfig = keep_bootconfig,
	};
	char buffer[LOCATION_MAX];
	struct source_file source = node_file(&image->file, buffer);
	AUTO_CLOSE int fd = source_file_open(&source, err);
	struct cpio_input input = cpio_input_of_file(&fd, image->file.size);
	int walked, r;

	if (fd < 0)
		return fd;
	walked = cpio_walk(&input, &visitor, image, err);
	r = source_file_check(&source, fd, err);
	if (r < 0 || walked == 0)
		return r;
	return error_context(err, walked, "%s", source.path);
}

int initramfs_load(const struct node *file, struct initramfs **result, struct error *err)
{
	AUTO(initramfs) struct initramfs *image = calloc(1, sizeof(*image));
	int r;

	if (!image)
		return error_memory(err);
	atomic_init(&image->references, 1);
	image->file = *file;
	image->file.location = arena_string(&image->arena, file->location);
	image->bootconfig = file->size;
	r = image->file.location ? index_file(image, err) : error_memory(err);
	if (r == 0)
		*result = TAKE(image);
	return r;
}
