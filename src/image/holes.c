#include "image/holes.h"

#include "file/extents.h"

struct seek {
	int whence;
	uint64_t found;
	extent_array extents;
};

/* How far into the mapped range the first byte of the wanted kind is. */
static uint64_t distance_to(const struct seek *seek, uint64_t start, uint64_t size)
{
	uint64_t at = start;

	if (seek->whence == SEEK_DATA)
		return seek->extents.count > 0 ? seek->extents.items[0].offset - start : size;
	array_each(extent, &seek->extents)
		if (extent->offset == at)
			at = extent->end;
	return at - start;
}

static int map_slice(const struct slice *slice, extent_array *extents, struct error *err)
{
	AUTO_CLOSE int fd = source_file_open(&slice->source, err);
	int r;

	if (fd < 0)
		return fd;
	r = extents_map(fd, slice->file_offset, slice->file_offset + slice->size, extents);
	return r < 0 ? source_file_fail(&slice->source, fd, r, err)
		     : source_file_check(&slice->source, fd, err);
}

static int seek_in_slice(void *context, const struct slice *slice, struct error *err)
{
	struct seek *seek = context;
	uint64_t distance = seek->whence == SEEK_DATA ? 0 : slice->size;

	if (slice->kind == SLICE_FILE) {
		int r = map_slice(slice, &seek->extents, err);

		if (r < 0)
			return r;
		distance = distance_to(seek, slice->file_offset, slice->size);
	}
	seek->found = slice->offset + distance;
	return distance < slice->size ? SLICE_STOP : 0;
}

int image_seek(const struct image *image, uint64_t *offset, int whence, struct error *err)
{
	struct seek seek = { .whence = whence };
	int r;

	if (*offset >= image->size)
		return -ENXIO;
	r = image_walk(image, *offset, image->size - *offset, seek_in_slice, &seek, err);
	free(seek.extents.items);
	if (r < 0)
		return r;
	*offset = seek.found;
	return r == 0 && whence == SEEK_DATA ? -ENXIO : 0;
}
