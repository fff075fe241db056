/* The bytes of an open archive. A short reply would mean "end of file": it is all, or an error. */
#include <string.h>

#include "mount/archive.h"
#include "tree/inputs.h"

struct copy_call {
	fuse_req_t req;
	int64_t deadline;
};

static void reply_failure(fuse_req_t req, struct host *host, const struct generation *generation,
			  struct error *err)
{
	reply_status(req, host_note_failure(server_of(req), host, generation, err));
}

/* With --pin the snapshot is what is read. */
static const struct image *image_to_read(const struct server *server,
					 const struct generation *generation,
					 struct file_image *pinned)
{
	if (!server->options->pins)
		return &generation->layout->image;
	*pinned = file_image_of(&generation->snapshot);
	return &pinned->image;
}

static uint64_t size_within(const struct image *image, uint64_t offset, uint64_t size)
{
	return offset < image->size ? MIN(size, image->size - offset) : 0;
}

void archive_read(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
		  struct fuse_file_info *file)
{
	struct server *server = server_of(req);
	struct host *host = host_of(server, id);
	const struct generation *generation = archive_find(host, id);
	struct file_image pinned;
	const struct image *image = image_to_read(server, generation, &pinned);
	AUTO_FREE char *buffer = malloc(size);
	struct error err = { 0 };
	int r = buffer ? 0 : error_memory(&err);

	size = size_within(image, offset, size);
	if (r == 0 && size > 0)
		r = image_read(image, buffer, size, offset, &err);
	if (r < 0) {
		reply_failure(req, host, generation, &err);
		return;
	}
	atomic_fetch_add(&host->read_bytes, size);
	fuse_reply_buf(req, buffer, size);
}

void archive_seek(fuse_req_t req, fuse_ino_t id, off_t start, int whence,
		  struct fuse_file_info *file)
{
	struct server *server = server_of(req);
	struct host *host = host_of(server, id);
	const struct generation *generation = archive_find(host, id);
	struct file_image pinned;
	const struct image *image = image_to_read(server, generation, &pinned);
	struct error err = { 0 };
	uint64_t offset = start;
	int r = offset < image->size ? 0 : -ENXIO;

	if (r == 0 && server->options->keeps_holes)
		r = image_seek(image, &offset, whence, &err);
	else if (whence == SEEK_HOLE)
		offset = image->size;
	if (err.code != 0)
		reply_failure(req, host, generation, &err);
	else if (r < 0)
		reply_status(req, r);
	else
		fuse_reply_lseek(req, (off_t)offset);
}

/* --mode can open private sources' bytes to others, but does not tell them where those are. */
static bool may_see_sources(fuse_req_t req, const struct image *image)
{
	uid_t caller = fuse_req_ctx(req)->uid;

	return !image->private_file || caller == 0 || caller == server_of(req)->uid;
}

static void reply_slices(fuse_req_t req, fuse_ino_t id, const void *request, size_t size)
{
	const struct image *image = &archive_find(host_of(server_of(req), id), id)->layout->image;
	AUTO(error) struct error err = { 0 };
	struct manifest_page page;
	int r;

	if (size < sizeof(page) || !may_see_sources(req, image)) {
		reply_status(req, size < sizeof(page) ? -EINVAL : -EACCES);
		return;
	}
	memcpy(&page.header, request, sizeof(page.header));
	r = manifest_fill(image, &page, &err);
	if (server_of(req)->options->keeps_holes)
		page.header.flags |= MANIFEST_SPARSE;
	if (r < 0)
		reply_status(req, r);
	else
		fuse_reply_ioctl(req, 0, &page, r);
}

/* Whoever may read the archive is told, so that no copy of it destroys one of its sources. */
static void reply_roles(fuse_req_t req, fuse_ino_t id, const void *request, size_t size)
{
	const struct tree *tree = archive_find(host_of(server_of(req), id), id)->layout->plan->tree;
	AUTO(error) struct error err = { 0 };
	struct roles_page page = { .count = UINT64_MAX };
	int r = -EINVAL;

	if (size >= sizeof(page))
		memcpy(&page, request, sizeof(page));
	if (page.count <= COUNT_OF(page.files))
		r = tree_find_roles(tree, page.files, page.count, &err);
	if (r < 0)
		reply_status(req, r);
	else
		fuse_reply_ioctl(req, 0, &page, sizeof(page));
}

void archive_ioctl(fuse_req_t req, fuse_ino_t id, unsigned command, void *argument,
		   struct fuse_file_info *file, unsigned flags, const void *in, size_t in_size,
		   size_t out_size)
{
	if (command == MANIFEST_IOCTL)
		reply_slices(req, id, in, MIN(in_size, out_size));
	else if (command == ROLES_IOCTL)
		reply_roles(req, id, in, MIN(in_size, out_size));
	else
		reply_status(req, -ENOTTY);
}

static bool has_time_left(void *context, uint64_t offset, uint64_t end)
{
	const struct copy_call *call = context;

	return clock_now(CLOCK_MONOTONIC) < call->deadline && !fuse_req_interrupted(call->req);
}

/* The engine always does some of the range, so the reply is 0 only at the archive's end. */
static int copy_some(fuse_req_t req, const struct image *image, uint64_t offset, uint64_t size,
		     struct file_sink *sink, struct report *report, struct error *err)
{
	struct copy_call call = { .req = req,
				  .deadline = clock_now(CLOCK_MONOTONIC) + COPY_CALL_TIME_MAX };
	struct copy_options options = { .reflink = REFLINK_AUTO,
					.keeps_holes = server_of(req)->options->keeps_holes,
					.proceed = has_time_left,
					.context = &call };

	size = copy_call_size(image, offset, size, sink->fd, sink->sink.start);
	return size > 0 ? copy_to_file(image, offset, size, sink, &options, report, err) : 0;
}

/* Only files in out/ can be open for writing, and their handles are descriptors. */
void archive_copy(fuse_req_t req, fuse_ino_t id, off_t offset, struct fuse_file_info *file,
		  fuse_ino_t to_id, off_t to_offset, struct fuse_file_info *to, size_t size,
		  int flags)
{
	struct server *server = server_of(req);
	struct host *host = host_of(server, id);
	const struct generation *generation = archive_find(host, id);
	const struct image *image = &generation->layout->image;
	struct backed_image pinned = backed_image_of(image, &generation->snapshot);
	struct report report = { 0 };
	struct error err = { 0 };
	struct file_sink sink;
	int r = file_sink_init(&sink, "a file in " OUT_NAME "/", (int)to->fh, to_offset, &err);

	if (r == 0)
		r = copy_some(req, server->options->pins ? &pinned.image : image, offset, size,
			      &sink, &report, &err);
	if (r < 0) {
		reply_failure(req, host, generation, &err);
		return;
	}
	atomic_fetch_add(&host->shared_bytes, report.shared);
	atomic_fetch_add(&host->written_bytes, report.written);
	fuse_reply_write(req, report_copied(&report));
}
