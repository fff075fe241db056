#include "copy/batch.h"

#define BATCH_SLICES_MAX 1024

struct gatherer {
	struct batch *batch;
	size_t files_left;
};

struct opener {
	struct batch *batch;
	const struct user *user;
	struct error *err;
};

static int take_slice(void *context, const struct slice *slice, struct error *err)
{
	struct gatherer *gatherer = context;
	struct batch *batch = gatherer->batch;
	struct batch_item item = { .slice = *slice, .fd = -1 };
	const void *kept = "";

	if (batch->items.count == BATCH_SLICES_MAX ||
	    (slice->kind == SLICE_FILE && gatherer->files_left-- == 0))
		return SLICE_STOP;
	if (slice->kind == SLICE_FILE)
		kept = item.slice.source.path = arena_string(&batch->arena, slice->source.path);
	else if (slice->kind == SLICE_MEMORY)
		kept = item.slice.bytes = arena_copy(&batch->arena, slice->bytes, slice->size);
	if (!kept || array_push(&batch->items, item) < 0)
		return error_memory(err);
	batch->end += slice->size;
	return 0;
}

int batch_fill(struct batch *batch, const struct image *image, uint64_t offset, uint64_t end,
	       size_t files, struct error *err)
{
	int r;

	arena_cleanup(&batch->arena);
	batch->items.count = 0;
	batch->offset = batch->end = offset;
	r = image_walk(image, offset, end - offset, take_slice,
		       &(struct gatherer){ .batch = batch, .files_left = files }, err);
	return MIN(r, 0);
}

static void use_spare(struct batch_item *item)
{
	item->slice = slice_from_spare(&item->slice);
}

static bool is_closed_file(const struct batch_item *item)
{
	return item->slice.kind == SLICE_FILE && item->fd < 0;
}

/* Opens the files that are this user's to open. A failure stands unless there is a spare. */
static int open_as_user(void *context)
{
	const struct opener *opener = context;

	array_each(item, &opener->batch->items) {
		if (!is_closed_file(item) || item->slice.opener != opener->user)
			continue;
		item->fd = source_file_open(&item->slice.source, opener->err);
		if (item->fd < 0 && item->slice.spare) {
			error_cleanup(opener->err);
			use_spare(item);
			item->fd = source_file_open(&item->slice.source, opener->err);
		}
		if (item->fd < 0)
			return item->fd;
	}
	return 0;
}

int batch_open(struct batch *batch, struct error *err)
{
	array_each(item, &batch->items) {
		struct opener opener = { .batch = batch, .user = item->slice.opener, .err = err };
		int r = is_closed_file(item) ? user_run(opener.user, open_as_user, &opener) : 0;

		if (r < 0)
			return err->code
				       ? r
				       : error_cause(err, r, "cannot act as the user behind sudo");
	}
	return 0;
}

int batch_check(const struct batch *batch, struct error *err)
{
	array_each(item, &batch->items) {
		int r = item->fd >= 0 ? source_file_check(&item->slice.source, item->fd, err) : 0;

		if (r < 0)
			return r;
	}
	return 0;
}

void batch_close(struct batch *batch)
{
	array_each(item, &batch->items)
		fd_cleanup(&item->fd);
}

bool batch_fall_back(struct batch *batch)
{
	bool any = false;

	batch_close(batch);
	array_each(item, &batch->items) {
		any |= item->slice.spare != NULL;
		if (item->slice.spare)
			use_spare(item);
	}
	return any;
}

void batch_cleanup(struct batch *batch)
{
	batch_close(batch);
	free(batch->items.items);
	arena_cleanup(&batch->arena);
}
