/*
 * The archive's nodes, and the link to its snapshot. Size and page cache belong to a node id, so
 * each generation has its own: an open file keeps its generation, and an unchanged archive keeps
 * its cache.
 */
#include "mount/server.h"
#include "tree/inputs.h"

#define SECTOR 512
#define IO_SIZE_BEST (128 * KIB)

/* The image of a node. A way that needs a pin holds only with --pin, while the node is open. */
static const struct image *image_of(const struct server *server,
				    const struct generation *generation, fuse_ino_t id,
				    enum way way)
{

	way = server->options->pins ? way : WAY_LIVE;
	if (kind_of(id) == KIND_COMMON_HALF)
		return generation_image(generation->common);
	return kind_of(id) == KIND_HOST_HALF ? generation->own[way] : generation->whole[way];
}

static const struct image *open_image(struct server *server, fuse_ino_t id, enum way way)
{
	return image_of(server, host_generation(host_of(server, id), id), id, way);
}

static ino_t ino_of(const struct server *server, const struct generation *generation, fuse_ino_t id)
{
	static const uint64_t marks[KIND_COUNT] = {
		[KIND_HOST_HALF] = HOST_HALF_INO_MARK, [KIND_COMMON_HALF] = COMMON_HALF_INO_MARK
	};

	/* A small number, where no other can be in its way, suits 32-bit programs too. */
	return server->out || server->options->live.each
		       ? GENERATION_INO_MARK | marks[kind_of(id)] | id / KIND_COUNT
		       : INO_OUT + generation->number;
}

static struct stat archive_attributes(const struct server *server,
				      const struct generation *generation, fuse_ino_t id)
{
	const struct image *image = image_of(server, generation, id, WAY_LIVE);
	mode_t mode = mode_for(&server->options->mode, image->private_file);
	struct stat st = names_attributes(server, id, INO_ARCHIVE, S_IFREG | mode);

	st.st_ino = ino_of(server, generation, id);
	st.st_gid = group_for(&server->options->mode, server->gid);
	st.st_size = (off_t)image->size;
	/* With fewer blocks, cp takes the file for sparse and does not try copy_file_range. */
	st.st_blocks = (blkcnt_t)(round_up(image->size, SECTOR) / SECTOR);
	st.st_blksize = IO_SIZE_BEST;
	st.st_atime = st.st_mtime = st.st_ctime = generation->mtime;
	return st;
}

static int archive_stat(struct server *server, fuse_ino_t id, struct stat *st)
{
	struct host *host = host_of(server, id);
	const struct generation *generation = host_begin_use(server, host, id);

	if (!generation)
		return -ESTALE;
	*st = archive_attributes(server, generation, id);
	host_end_use(server, host, id);
	return 0;
}

/* The common half that a node has to pin beside its generation's own, or NULL. */
static struct generation *common_of(const struct generation *generation, fuse_ino_t id)
{
	return kind_of(id) == KIND_ARCHIVE ? generation->common : NULL;
}

static bool needs_pin(const struct server *server, fuse_ino_t id)
{
	return server->options->pins && kind_of(id) != KIND_COMMON_HALF;
}

static int pin(fuse_req_t req, struct generation *generation, fuse_ino_t id, struct error *err)
{
	struct copy_options options = requester_snapshot_options(req, true);
	struct generation *common = common_of(generation, id);
	struct server *server = server_of(req);
	const char *usual = server->pin_place.path;
	int r = common ? generation_pin(common, usual, &server->pin_rules, &options, err) : 0;

	if (r < 0)
		return r;
	/* A host may have most of its data on another filesystem than the common sources. */
	r = generation_pin(generation, host_of(server, id)->number > 0 ? NULL : usual,
			   &server->pin_rules, &options, err);
	if (r < 0 && common)
		generation_unpin(common);
	return r;
}

static void archive_close(struct server *server, fuse_ino_t id)
{
	struct host *host = host_of(server, id);
	struct generation *generation = host_generation(host, id);

	if (needs_pin(server, id))
		generation_unpin(generation);
	if (needs_pin(server, id) && common_of(generation, id))
		generation_unpin(generation->common);
	host_end_use(server, host, id);
	atomic_fetch_sub(&server->open_files, 1);
}

static void open_generation(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	struct server *server = server_of(req);
	struct host *host = host_of(server, id);
	struct generation *generation = host_begin_use(server, host, id);

	struct error err = { 0 };
	int r = 0;

	if (!generation) {
		reply_status(req, -ESTALE);
		return;
	}
	atomic_fetch_add(&server->open_files, 1);
	if (needs_pin(server, id))
		r = pin(req, generation, id, &err);
	if (r < 0) {
		int code = host_note_failure(server, host, generation, &err);

		host_end_use(server, host, id);
		atomic_fetch_sub(&server->open_files, 1);
		/* As ESTALE, ECHANGED makes the kernel look again, and open the next generation. */
		reply_status(req, r == -ECHANGED ? r : code);
		return;
	}
	if (kind_of(id) == KIND_COMMON_HALF)
		live_stay_whole(host->live);
	host_note_open(host);
	file->keep_cache = true;
	file->noflush = true;
	if (fuse_reply_open(req, file) < 0)
		archive_close(server, id);
}

static void archive_release(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	struct server *server = server_of(req);

	archive_close(server, id);
	reply_status(req, 0);
	host_note_close(server, host_of(server, id));
}

static void reply_failure(fuse_req_t req, fuse_ino_t id, struct error *err)
{
	struct host *host = host_of(server_of(req), id);

	reply_status(req, host_note_failure(server_of(req), host, host_generation(host, id), err));
}

/* A short reply would mean "end of file", so the answer is all of the bytes or an error. */
static void archive_read(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
			 struct fuse_file_info *file)
{
	AUTO_FREE char *buffer = malloc(size);
	const struct image *image = open_image(server_of(req), id, WAY_PINNED);
	struct error err = { 0 };
	int r = buffer ? 0 : error_memory(&err);

	size = MIN(size, image->size - MIN((uint64_t)offset, image->size));
	if (r < 0 || (size > 0 && image_read(image, buffer, size, offset, &err) < 0)) {
		reply_failure(req, id, &err);
		return;
	}
	atomic_fetch_add(&host_of(server_of(req), id)->read_bytes, size);
	fuse_reply_buf(req, buffer, size);
}

static void archive_seek(fuse_req_t req, fuse_ino_t id, off_t start, int whence,
			 struct fuse_file_info *file)
{
	const struct image *image = open_image(server_of(req), id, WAY_PINNED);
	struct error err = { 0 };
	uint64_t offset = start;
	int r = offset < image->size ? 0 : -ENXIO;

	if (r == 0 && server_of(req)->options->keeps_holes)
		r = image_seek(image, &offset, whence, &err);
	else if (whence == SEEK_HOLE)
		offset = image->size;
	if (err.code != 0)
		reply_failure(req, id, &err);
	else if (r < 0)
		reply_status(req, r);
	else
		fuse_reply_lseek(req, (off_t)offset);
}

static void archive_ioctl(fuse_req_t req, fuse_ino_t id, unsigned command, void *argument,
			  struct fuse_file_info *file, unsigned flags, const void *in,
			  size_t in_size, size_t out_size)
{
	const struct layout *layout = host_generation(host_of(server_of(req), id), id)->layout;
	const struct image *image = open_image(server_of(req), id, WAY_LIVE);
	size_t size = MIN(in_size, out_size);
	union {
		struct manifest_page slices;
		struct roles_page roles;
	} page;
	AUTO(error) struct error err = { 0 };
	int r = command == MANIFEST_IOCTL || command == ROLES_IOCTL ? -EINVAL : -ENOTTY;

	if (command == MANIFEST_IOCTL && size >= sizeof(page.slices)) {
		memcpy(&page.slices.header, in, sizeof(page.slices.header));
		/* --mode can open private sources' bytes to others, but not where those are. */
		r = image->private_file && !requester_is_trusted(req)
			    ? -EACCES
			    : manifest_fill(image, &page.slices, &err);
		if (server_of(req)->options->keeps_holes)
			page.slices.header.flags |= MANIFEST_SPARSE;
	} else if (command == ROLES_IOCTL && size >= sizeof(page.roles)) {
		/* Every reader is told, so that no copy of the archive destroys a source. */
		memcpy(&page.roles, in, sizeof(page.roles));
		if (page.roles.count <= COUNT_OF(page.roles.files))
			r = tree_find_roles(layout->plan->tree, page.roles.files, page.roles.count,
					    &err);
		r = r < 0 ? r : (int)sizeof(page.roles);
	}
	if (r < 0)
		reply_status(req, r);
	else
		fuse_reply_ioctl(req, 0, &page, r);
}

struct copy_call {
	fuse_req_t req;
	int64_t deadline;
};

static bool has_time_left(void *context, uint64_t offset, uint64_t end)
{
	const struct copy_call *call = context;

	return clock_now(CLOCK_MONOTONIC) < call->deadline && !fuse_req_interrupted(call->req);
}

/*
 * Only files in out/ can be open for writing, and their handles are descriptors. The engine always
 * does some of the range, so the reply is 0 only at the archive's end.
 */
static void archive_copy(fuse_req_t req, fuse_ino_t id, off_t offset, struct fuse_file_info *file,
			 fuse_ino_t to_id, off_t to_offset, struct fuse_file_info *to, size_t size,
			 int flags)
{
	struct server *server = server_of(req);
	struct host *host = host_of(server, id);
	const struct image *image = open_image(server, id, WAY_BACKED);
	struct copy_call call = { .req = req,
				  .deadline = clock_now(CLOCK_MONOTONIC) + COPY_CALL_TIME_MAX };
	struct copy_options options = { .reflink = REFLINK_AUTO,
					.keeps_holes = server->options->keeps_holes,
					.proceed = has_time_left,
					.context = &call };
	struct report report = { 0 };
	struct error err = { 0 };
	struct file_sink sink;
	int r = file_sink_init(&sink, "a file in " OUT_NAME "/", (int)to->fh, to_offset, &err);

	size = copy_call_size(image, offset, size, (int)to->fh, to_offset);
	if (r == 0 && size > 0)
		r = copy_to_file(image, offset, size, &sink, &options, &report, &err);
	if (r < 0) {
		reply_failure(req, id, &err);
		return;
	}
	atomic_fetch_add(&host->shared_bytes, report.shared);
	atomic_fetch_add(&host->written_bytes, report.written);
	fuse_reply_write(req, report_copied(&report));
}

const struct node_operations archive_operations = {
	.stat = archive_stat,
	.enter = host_enter,
	.forget = host_forget,
	.name_timeout = 0, /* so that each open or stat of the name comes to host_enter() */
	.stat_timeout = TIMEOUT_FOREVER,
	.requests = {
		.open = open_generation,
		.release = archive_release,
		.read = archive_read,
		.lseek = archive_seek,
		.ioctl = archive_ioctl,
		.copy_file_range = archive_copy,
	},
};

/* Whoever cannot have the real file gets the virtual one, and is let in or refused as for that. */
static void read_snapshot(fuse_req_t req, fuse_ino_t id)
{
	struct server *server = server_of(req);
	struct host *host = host_of(server, id);
	struct copy_options options = requester_snapshot_options(req, server->options->keeps_holes);
	struct generation *generation = NULL;
	AUTO_FREE char *folder = NULL;
	struct error err = { 0 };
	int r = live_current(host->live, &generation) < 0 ? -EIO : 0;

	if (r == 0) {
		struct stat st = archive_attributes(server, generation,
						    host_node_id(host, KIND_ARCHIVE, generation));

		/* Only a reader may have one made. */
		if (requester_is_granted(req, &st, R_OK) &&
		    named_snapshot_provide(host->snapshot, generation, &options, &folder, &err) < 0)
			r = host_note_failure(server, host, generation, &err);
		generation_release(generation);
	}
	host_note_use(server, host);
	if (r < 0)
		reply_status(req, r);
	else
		fuse_reply_readlink(req, folder && requester_can_reach(req, folder) ? folder
										    : VIRTUAL_NAME);
}

const struct node_operations snapshot_link_operations = {
	.stat = names_stat,
	.requests = { .readlink = read_snapshot },
};
