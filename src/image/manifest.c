#include "image/manifest.h"

#include <stdio.h>

#include "base/text.h"

#define SLICE_ALIGN 8

static_assert(SLICE_MEMORY == 0 && SLICE_ZEROS == 1 && SLICE_FILE == 2 &&
		      sizeof(struct manifest_header) == 40 && sizeof(struct manifest_file) == 48,
	      "version 1 of the format depends on these");

static int put_slice(void *context, const struct slice *given, struct error *err)
{
	/* A path that only another user vouches for must not be opened with other rights. */
	struct slice slice = given->opener && given->spare ? slice_from_spare(given) : *given;
	struct manifest_page *page = context;
	struct manifest_slice head = { .kind = slice.kind, .size = slice.size };
	struct manifest_file file = { .offset = slice.file_offset, .stamp = slice.source.stamp };
	char link[sizeof("/proc//fd/") + 2 * sizeof("2147483647")];
	char *at = page->slices + page->header.used;
	size_t size;

	/* What is left of a long run of memory comes on the next page. */
	if (slice.kind == SLICE_MEMORY)
		head.size = slice.size = MIN(slice.size, sizeof(page->slices) - sizeof(head));
	if (slice.source.is_spool) {
		snprintf(link, sizeof(link), "/proc/%d/fd/%d", getpid(), slice.source.fd);
		slice.source.path = link;
	}
	if (slice.kind == SLICE_FILE)
		head.extra_size = sizeof(file) + strlen(slice.source.path) + 1;
	else if (slice.kind == SLICE_MEMORY)
		head.extra_size = slice.size;
	size = round_up(sizeof(head) + head.extra_size, SLICE_ALIGN);
	if (size > sizeof(page->slices) - page->header.used)
		return SLICE_STOP;
	at = mempcpy(memset(at, 0, size), &head, sizeof(head));
	if (slice.kind == SLICE_FILE)
		stpcpy(mempcpy(at, &file, sizeof(file)), slice.source.path);
	else if (slice.kind == SLICE_MEMORY)
		memcpy(at, slice.bytes, slice.size);
	page->header.used += size;
	return slice.size < given->size ? SLICE_STOP : 0;
}

int manifest_fill(const struct image *image, struct manifest_page *page, struct error *err)
{
	struct manifest_header asked = page->header;
	int r;

	if (asked.magic != MANIFEST_MAGIC || asked.version < 1 || asked.offset > image->size)
		return error_set(err, -EINVAL, "a request for slices is malformed");
	page->header = (struct manifest_header){
		.magic = MANIFEST_MAGIC,
		.version = MANIFEST_VERSION,
		.offset = asked.offset,
		.image_size = image->size,
		.entries = image->entries,
		.flags = (image->private_file ? MANIFEST_PRIVATE : 0) |
			 (image->is_unaligned ? MANIFEST_UNALIGNED : 0) | image->misfit_blocks,
	};
	r = image_walk(image, asked.offset, image->size - asked.offset, put_slice, page, err);
	return r < 0 ? r : (int)(sizeof(page->header) + page->header.used);
}

/* Replaces *slice with the one after it, which stands at *at. */
static bool take_slice(const struct manifest_page *page, size_t *at, struct slice *slice)
{
	size_t left = page->header.used - *at;
	struct manifest_slice head;
	struct manifest_file file;
	const char *extra;

	if (left < sizeof(head))
		return false;
	memcpy(&head, page->slices + *at, sizeof(head));
	extra = page->slices + *at + sizeof(head);
	*slice = (struct slice){ .kind = head.kind,
				 .offset = slice->offset + slice->size,
				 .size = head.size,
				 .bytes = extra };
	if (head.extra_size > left - sizeof(head) || head.size == 0 ||
	    head.size > page->header.image_size - slice->offset)
		return false;
	*at += round_up(sizeof(head) + head.extra_size, SLICE_ALIGN);
	if (head.kind != SLICE_FILE)
		return head.kind == SLICE_MEMORY ? head.extra_size == head.size
						 : head.kind == SLICE_ZEROS;
	if (head.extra_size < sizeof(file) + 2 || extra[head.extra_size - 1] != '\0' ||
	    extra[sizeof(file)] != '/')
		return false;
	memcpy(&file, extra, sizeof(file));
	slice->source =
		(struct source_file){ .path = extra + sizeof(file), .stamp = file.stamp, .fd = -1 };
	slice->source.is_lent = text_starts_with(slice->source.path, "/proc/");
	/* A spool that is still being added to has no times, and these bytes of it do not change.
	 */
	slice->source.steady = slice->source.is_lent && file.stamp.ctime == 0;
	slice->file_offset = file.offset;
	return file.stamp.size <= INT64_MAX && file.offset <= file.stamp.size &&
	       slice->size <= file.stamp.size - file.offset;
}

bool manifest_is_valid(const struct manifest_page *page, uint64_t offset, uint64_t image_size,
		       uint64_t *end)
{
	const struct manifest_header *header = &page->header;
	struct slice slice = { .offset = offset };

	if (header->magic != MANIFEST_MAGIC || header->version != MANIFEST_VERSION ||
	    header->offset != offset || header->image_size != image_size || offset > image_size ||
	    header->used > sizeof(page->slices) || header->used % SLICE_ALIGN != 0)
		return false;
	for (size_t at = 0; at < header->used;)
		if (!take_slice(page, &at, &slice))
			return false;
	*end = slice.offset + slice.size;
	return *end > offset;
}

int manifest_walk(const struct manifest_page *page, const struct user *opener,
		  struct slice_walk *walk)
{
	struct slice slice = { .offset = page->header.offset };
	int r = 0;

	for (size_t at = 0; r == 0 && walk->offset < walk->end && take_slice(page, &at, &slice);) {
		slice.opener = opener;
		r = slice_walk_offer(walk, slice);
	}
	return r;
}
