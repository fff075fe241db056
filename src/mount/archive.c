/*
 * The archive's nodes. Size and page cache belong to a node id, so each generation has its own:
 * an open file keeps its generation, and an unchanged archive keeps its cache.
 */
#include "mount/archive.h"

#include "base/threads.h"
#include "mount/requester.h"

#define SECTOR 512
#define IO_SIZE_BEST (128 * KIB)

struct known_archive {
	struct generation *generation;
	uint64_t lookups;
};

static fuse_ino_t id_of(const struct generation *generation)
{
	return NODE_ID(KIND_ARCHIVE, generation->number);
}

static int remember(struct server *server, struct generation *generation)
{
	struct known_archive *known;
	LOCKED(&server->lock);

	known = table_find(&server->archives, id_of(generation), NULL, NULL);
	if (!known) {
		known = calloc(1, sizeof(*known));
		if (!known || table_add(&server->archives, id_of(generation), known) < 0) {
			free(known);
			return -ENOMEM;
		}
		known->generation = generation_hold(generation);
	}
	known->lookups++;
	return 0;
}

/* Returns the generation to release, once the kernel has forgotten it altogether. */
static struct generation *count_down(struct server *server, fuse_ino_t id, uint64_t count)
{
	AUTO_FREE struct known_archive *forgotten = NULL;
	struct known_archive *known;
	LOCKED(&server->lock);

	known = table_find(&server->archives, id, NULL, NULL);
	if (!known || (known->lookups -= MIN(count, known->lookups)) > 0)
		return NULL;
	forgotten = known;
	table_remove(&server->archives, id, forgotten);
	return forgotten->generation;
}

static void archive_forget(struct server *server, fuse_ino_t id, uint64_t count)
{
	generation_release(count_down(server, id, count));
}

void archive_forget_all(struct server *server)
{
	table_each(slot, &server->archives) {
		generation_release(((struct known_archive *)slot->item)->generation);
		free(slot->item);
	}
	table_cleanup(&server->archives);
}

struct generation *archive_find(struct server *server, fuse_ino_t id)
{
	const struct known_archive *known;
	LOCKED(&server->lock);

	known = table_find(&server->archives, id, NULL, NULL);
	return known ? known->generation : NULL;
}

static int archive_enter(struct server *server, fuse_ino_t *id)
{
	AUTO(generation) struct generation *generation = NULL;

	if (live_current(server->live, &generation) < 0 || remember(server, generation) < 0)
		return -EIO;
	*id = id_of(generation);
	return 0;
}

struct stat archive_attributes(const struct server *server, const struct generation *generation)
{
	const struct image *image = &generation->layout->image;
	mode_t mode = mode_for(&server->options->mode, image->is_private);
	struct stat st = server_attributes(server, INO_ARCHIVE, S_IFREG | mode);

	st.st_size = (off_t)image->size;
	/* With fewer blocks, cp takes the file for sparse and does not try copy_file_range. */
	st.st_blocks = (blkcnt_t)(round_up(image->size, SECTOR) / SECTOR);
	st.st_blksize = IO_SIZE_BEST;
	st.st_atime = st.st_mtime = st.st_ctime = generation->mtime;
	return st;
}

static int archive_stat(struct server *server, fuse_ino_t id, struct stat *st)
{
	const struct generation *generation = archive_find(server, id);

	if (!generation)
		return -ESTALE;
	*st = archive_attributes(server, generation);
	return 0;
}

/* ESTALE makes the kernel look the name up again, and open the next generation. */
static int pin(fuse_req_t req, struct generation *generation)
{
	struct copy_options options = requester_snapshot_options(req, true);
	struct server *server = server_of(req);
	struct error err = { 0 };
	int r = generation_pin(generation, server->pin_folder, &options, &err);

	if (r < 0) {
		int code = server_note_failure(server, generation, &err);

		return r == -ECHANGED ? r : code;
	}
	return 0;
}

static void archive_close(struct server *server, fuse_ino_t id)
{
	if (server->pin_folder)
		generation_unpin(archive_find(server, id));
}

static void archive_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	struct server *server = server_of(req);
	struct generation *generation = archive_find(server, id);
	int r = !generation ? -ESTALE : server->pin_folder ? pin(req, generation) : 0;

	if (r < 0) {
		reply_status(req, r);
		return;
	}
	file->keep_cache = true;
	file->noflush = true;
	if (fuse_reply_open(req, file) < 0)
		archive_close(server, id);
}

static void archive_release(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	archive_close(server_of(req), id);
	reply_status(req, 0);
}

const struct node_operations archive_operations = {
	.stat = archive_stat,
	.enter = archive_enter,
	.forget = archive_forget,
	.name_timeout = 0, /* so that each open or stat of the name comes to archive_enter() */
	.stat_timeout = TIMEOUT_FOREVER,
	.requests = {
		.open = archive_open,
		.release = archive_release,
		.read = archive_read,
		.lseek = archive_seek,
		.ioctl = archive_ioctl,
		.copy_file_range = archive_copy,
	},
};
