#include "source/indexer.h"

int indexer_keep_member(void *context, const struct cpio_member *member, struct error *err)
{
	struct initramfs *initramfs = *(struct initramfs **)context;
	struct arena *arena = &initramfs->container.arena;
	struct cpio_member kept = *member;
	int r = container_check_limits(&initramfs->container, initramfs->members.count, err);

	if (r < 0)
		return r;
	kept.name = arena_string(arena, member->name);
	if (member->target)
		kept.target = arena_string(arena, member->target);
	if (!kept.name || (member->target && !kept.target) ||
	    array_push(&initramfs->members, kept) < 0)
		return error_memory(err);
	return 0;
}

int indexer_keep_segment(void *context, const struct cpio_segment *segment, struct error *err)
{
	struct initramfs *initramfs = *(struct initramfs **)context;
	struct indexed_segment indexed = { .segment = *segment };

	if (segment->flaw && !initramfs->is_flattened)
		return error_set(err, -EBADMSG, "%s; recompress it, or use --flatten",
				 segment->flaw);
	if (initramfs->segments.count > 0)
		indexed.first = array_last(&initramfs->segments)->first +
				array_last(&initramfs->segments)->count;
	indexed.count = initramfs->members.count - indexed.first;
	return array_push(&initramfs->segments, indexed) < 0 ? error_memory(err) : 0;
}

int indexer_keep_bootconfig(void *context, uint64_t offset, uint64_t size, struct error *err)
{
	(*(struct initramfs **)context)->bootconfig = offset;
	return 0;
}
