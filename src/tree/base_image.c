#include "tree/base_image.h"

#define NAMES_SIZE_MAX (256 * MIB)

struct base_image *base_image_hold(struct base_image *image)
{
	atomic_fetch_add(&image->references, 1);
	return image;
}

void base_image_release(struct base_image *image)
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
	struct base_image *image = context;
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
	struct base_image *image = context;

	if (segment->flaw)
		return error_set(err, -EBADMSG, "%s; recompress it", segment->flaw);
	return array_push(&image->segments, *segment) < 0 ? error_memory(err) : 0;
}

static int keep_bootconfig(void *context, uint64_t offset, uint64_t size, struct error *err)
{
	((struct base_image *)context)->bootconfig = offset;
	return 0;
}

static int index_file(struct base_image *image, struct error *err)
{
	static const struct cpio_visitor visitor = {
		.member = keep_member,
		.segment_end = keep_segment,
		.bootconfig = keep_bootconfig,
	};
	char buffer[LOCATION_MAX];
	struct origin origin = node_origin(&image->file, buffer);
	AUTO_CLOSE int fd = origin_open(&origin, err);
	struct cpio_input input = cpio_input_of_file(&fd, image->file.size);
	int walked, r;

	if (fd < 0)
		return fd;
	walked = cpio_walk(&input, &visitor, image, err);
	r = origin_check(&origin, fd, err);
	if (r < 0 || walked == 0)
		return r;
	return error_context(err, walked, "%s", origin.path);
}

int base_image_load(const struct node *file, struct base_image **result, struct error *err)
{
	AUTO(base_image) struct base_image *image = calloc(1, sizeof(*image));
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
