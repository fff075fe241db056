#include "image/extents.h"

#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#define EXTENTS_PER_CALL 32

static int map_by_fiemap(int fd, uint64_t offset, uint64_t end, extent_array *extents)
{
	union {
		struct fiemap map;
		char room[sizeof(struct fiemap) + EXTENTS_PER_CALL * sizeof(struct fiemap_extent)];
	} request = { .room = { 0 } };
	struct fiemap *map = &request.map;
	int r = 0;

	while (r == 0 && offset < end) {
		*map = (struct fiemap){ .fm_start = offset,
					.fm_length = end - offset,
					.fm_flags = FIEMAP_FLAG_SYNC,
					.fm_extent_count = EXTENTS_PER_CALL };
		r = checked(TEMP_FAILURE_RETRY(ioctl(fd, FS_IOC_FIEMAP, map)));
		for (size_t i = 0; r == 0 && i < map->fm_mapped_extents; i++) {
			const struct fiemap_extent *found = &map->fm_extents[i];
			struct extent extent = {
				.offset = MAX(found->fe_logical, offset),
				.end = MIN(found->fe_logical + found->fe_length, end),
				.is_encoded = found->fe_flags & FIEMAP_EXTENT_ENCODED,
				.is_shared = found->fe_flags & FIEMAP_EXTENT_SHARED,
			};
			uint64_t into = extent.is_encoded ? 0 : extent.offset - found->fe_logical;

			if (!(found->fe_flags &
			      (FIEMAP_EXTENT_UNKNOWN | FIEMAP_EXTENT_NOT_ALIGNED)))
				extent.physical = found->fe_physical + into;
			if (!(found->fe_flags & FIEMAP_EXTENT_UNWRITTEN) &&
			    extent.offset < extent.end)
				r = array_push(extents, extent);
			offset = found->fe_logical + found->fe_length;
		}
		if (map->fm_mapped_extents < EXTENTS_PER_CALL)
			break;
	}
	return r;
}

int extents_map(int fd, uint64_t offset, uint64_t end, extent_array *extents)
{
	int r;

	extents->count = 0;
	r = map_by_fiemap(fd, offset, end, extents);
	if (r != -EOPNOTSUPP && r != -ENOTTY && r != -ENOSYS && r != -EPERM && r != -EBADR)
		return r;
	extents->count = 0;
	/* Only a fallback for FIEMAP: SEEK_HOLE takes a cached, preallocated range for data. */
	while (offset < end) {
		off_t data = lseek(fd, (off_t)offset, SEEK_DATA), hole;

		if (data < 0 && errno != ENXIO)
			return array_push(extents, (struct extent){ .offset = offset, .end = end });
		if (data < 0 || (uint64_t)data >= end)
			break;
		hole = lseek(fd, data, SEEK_HOLE);
		offset = hole > data ? MIN((uint64_t)hole, end) : end;
		if (array_push(extents, (struct extent){ .offset = data, .end = offset }) < 0)
			return -ENOMEM;
	}
	return 0;
}

int extents_map_quickly(int fd, uint64_t offset, uint64_t end, extent_array *extents)
{
	if (lseek(fd, (off_t)offset, SEEK_HOLE) < (off_t)end)
		return extents_map(fd, offset, end, extents);
	return extents_assume_data(offset, end, extents);
}

int extents_assume_data(uint64_t offset, uint64_t end, extent_array *extents)
{
	extents->count = 0;
	return array_push(extents, ((struct extent){ .offset = offset, .end = end }));
}

int extents_count_space(int fd, struct space *space)
{
	AUTO(array) extent_array extents = { 0 };
	struct stat st;
	int r = fstat(fd, &st) < 0
			? negative_errno()
			: extents_map(fd, 0, round_up(st.st_size, st.st_blksize), &extents);

	*space = (struct space){ 0 };
	array_each(extent, &extents)
		*(extent->is_shared ? &space->shared : &space->exclusive) +=
			extent->end - extent->offset;
	return r;
}

const struct extent *extents_from(const extent_array *extents, uint64_t offset)
{
	size_t low = 0, high = extents->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (extents->items[middle].end <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low < extents->count ? &extents->items[low] : NULL;
}
