#include "image/range.h"

#include <string.h>

#include "base/hash.h"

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

struct rest {
	struct range range;
	struct error *err;
};

static int stop_at_difference(void *context, const char *bytes, size_t size)
{
	struct rest *rest = context;
	char other[PIECE_SIZE];
	int r = image_read(rest->range.image, other, size, rest->range.offset, rest->err);

	rest->range.offset += size;
	return r < 0 ? r : memcmp(bytes, other, size) != 0;
}

int range_compare(struct range a, struct range b, bool *is_equal, struct error *err)
{
	int r = a.size != b.size ? 1
				 : range_read(a, stop_at_difference,
					      &(struct rest){ .range = b, .err = err }, err);

	*is_equal = r == 0;
	return MIN(r, 0);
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
