#include "image/range.h"

#include "base/table.h"
#include "image/extents.h"

/* The names of installed kernels have a digest in them, which depends on this. */
#define PIECE_SIZE (128 * KIB)

int range_read(struct range range, int (*visit)(void *context, const char *bytes, size_t size),
	       void *context, struct error *err)
{
	char buffer[PIECE_SIZE];
	int r = 0;

	for (uint64_t done = 0; r == 0 && done < range.size; done += PIECE_SIZE) {
		size_t size = MIN(PIECE_SIZE, range.size - done);

		r = image_read(range.image, buffer, size, range.offset + done, err);
		if (r == 0)
			r = visit(context, buffer, size);
	}
	return r;
}

static int add_to_digest(void *digest, const char *bytes, size_t size)
{
	*(uint64_t *)digest = hash_bytes(bytes, size, *(uint64_t *)digest);
	return 0;
}

int range_digest(struct range range, uint64_t *digest, struct error *err)
{
	*digest = 0;
	return range_read(range, add_to_digest, digest, err);
}

int range_compare(struct range a, struct range b, bool *is_equal, struct error *err)
{
	char ours[PIECE_SIZE], theirs[PIECE_SIZE];
	int r = 0;

	*is_equal = a.size == b.size;
	for (uint64_t done = 0; *is_equal && done < a.size; done += PIECE_SIZE) {
		size_t size = MIN(PIECE_SIZE, a.size - done);

		r = image_read(a.image, ours, size, a.offset + done, err);
		if (r == 0)
			r = image_read(b.image, theirs, size, b.offset + done, err);
		*is_equal = r == 0 && memcmp(ours, theirs, size) == 0;
	}
	return r;
}

static int keep_file(void *file, const struct slice *slice, struct error *err)
{
	if (slice->kind == SLICE_FILE)
		*(struct source_file *)file = slice->source;
	return SLICE_STOP;
}

struct source_file range_first_file(struct range range)
{
	AUTO(error) struct error ignored = { 0 };
	struct source_file file = { 0 };

	image_walk(range.image, range.offset, range.size, keep_file, &file, &ignored);
	file.path = NULL;
	return file;
}

struct seek {
	int whence;
	uint64_t found;
	extent_array extents;
};

static int seek_in_slice(void *context, const struct slice *slice, struct error *err)
{
	struct seek *seek = context;
	uint64_t start = slice->file_offset, end = start + slice->size;
	uint64_t at = seek->whence == SEEK_DATA ? start : end;

	if (slice->kind == SLICE_FILE) {
		AUTO_CLOSE int fd = source_file_open(&slice->source, err);
		int r;

		if (fd < 0)
			return fd;
		r = extents_map(fd, start, end, &seek->extents);
		r = r < 0 ? source_file_fail(&slice->source, fd, r, err)
			  : source_file_check(&slice->source, fd, err);
		if (r < 0)
			return r;
		at = start;
		if (seek->whence == SEEK_DATA)
			at = seek->extents.count > 0 ? seek->extents.items[0].offset : end;
		else
			array_each(extent, &seek->extents)
				at = extent->offset == at ? extent->end : at;
	}
	seek->found = slice->offset + (at - start);
	return at != end ? SLICE_STOP : 0;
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
