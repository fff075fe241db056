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
	struct generation *generation; /* NULL once it is dropped */
	uint64_t lookups;
};

static fuse_ino_t id_of(const struct host *host, const struct generation *generation)
{
	return id_in_host(NODE_ID(KIND_ARCHIVE, generation->number), host->number);
}

static int remember(struct host *host, struct generation *generation)
{
	fuse_ino_t id = id_of(host, generation);
	struct known_archive *known;
	LOCKED(&host->lock);

	known = table_find(&host->archives, id, NULL, NULL);
	/* When the kernel finds that a name has a new node, it asks once more. */
	host->awaited += known || host->archives.count == 0;
	host->entries = generation->layout->image.entries;
	if (!known) {
		known = calloc(1, sizeof(*known));
		if (!known || table_add(&host->archives, id, known) < 0) {
			free(known);
			return -ENOMEM;
		}
	}
	if (!known->generation)
		known->generation = generation_hold(generation);
	known->lookups++;
	return 0;
}

/* Returns the generation to release, once the kernel has forgotten it altogether. */
static struct generation *count_down(struct host *host, fuse_ino_t id, uint64_t count)
{
	AUTO_FREE struct known_archive *forgotten = NULL;
	struct known_archive *known;
	LOCKED(&host->lock);

	known = table_find(&host->archives, id, NULL, NULL);
	if (!known || (known->lookups -= MIN(count, known->lookups)) > 0)
		return NULL;
	forgotten = known;
	table_remove(&host->archives, id, forgotten);
	return forgotten->generation;
}

static void archive_forget(struct server *server, fuse_ino_t id, uint64_t count)
{
	generation_release(count_down(host_of(server, id), id, count));
}

void archive_forget_all(struct host *host)
{
	table_each(slot, &host->archives) {
		generation_release(((struct known_archive *)slot->item)->generation);
		free(slot->item);
	}
	table_cleanup(&host->archives);
}

/*
 * With no file open no page is locked, so the kernel waits for no request. It could if it were
 * told to forget the name instead, which takes the lock of the folder.
 */
void archive_drop_all(struct server *server, struct host *host)
{
	table_each(slot, &host->archives) {
		struct known_archive *known = slot->item;

		if (known->generation)
			fuse_lowlevel_notify_inval_inode(server->session, slot->hash, 0, 0);
		generation_release(TAKE(known->generation));
	}
	host->awaited = 0;
}

struct generation *archive_find(struct host *host, fuse_ino_t id)
{
	const struct known_archive *known;
	LOCKED(&host->lock);

	known = table_find(&host->archives, id, NULL, NULL);
	return known->generation;
}

static int archive_enter(struct server *server, fuse_ino_t *id)
{
	AUTO(generation) struct generation *generation = NULL;
	struct host *host = host_of(server, *id);
	int r = live_current(host->live, &generation);

	if (r == 0)
		r = remember(host, generation);
	idle_note_use(&server->idle, host);
	if (r < 0)
		return -EIO;
	*id = id_of(host, generation);
	return 0;
}

/* Counts a use of the node, during which it is not dropped. Returns NULL if it has been already. */
static struct generation *count_open(struct host *host, fuse_ino_t id, struct generation *rebuilt)
{
	struct known_archive *known;
	LOCKED(&host->lock);

	known = table_find(&host->archives, id, NULL, NULL);
	if (known && !known->generation && rebuilt)
		known->generation = generation_hold(rebuilt);
	host->opens += known && known->generation;
	return known ? known->generation : NULL;
}

static void count_close(struct host *host)
{
	LOCKED(&host->lock);

	host->opens--;
}

/* A node that was dropped comes back if the archive is still the same. NULL if it is not. */
static struct generation *begin_use(struct server *server, struct host *host, fuse_ino_t id)
{
	AUTO(generation) struct generation *current = NULL;
	struct generation *generation = count_open(host, id, NULL);

	if (generation)
		return generation;
	if (live_current(host->live, &current) == 0 && id_of(host, current) == id)
		generation = count_open(host, id, current);
	idle_note_use(&server->idle, host);
	return generation;
}

static void end_use(struct server *server, struct host *host)
{
	idle_note_use(&server->idle, host);
	count_close(host);
}

struct stat archive_attributes(const struct server *server, const struct host *host,
			       const struct generation *generation)
{
	const struct image *image = &generation->layout->image;
	mode_t mode = mode_for(&server->options->mode, image->private_file);
	struct stat st =
		server_attributes(server, id_of(host, generation), INO_ARCHIVE, S_IFREG | mode);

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
	const struct generation *generation = begin_use(server, host, id);

	if (!generation)
		return -ESTALE;
	*st = archive_attributes(server, host, generation);
	end_use(server, host);
	return 0;
}

/* ESTALE makes the kernel look the name up again, and open the next generation. */
static int pin(fuse_req_t req, struct host *host, struct generation *generation)
{
	struct copy_options options = requester_snapshot_options(req, true);
	struct server *server = server_of(req);
	/* Another host may have most of its data on another filesystem than the common sources. */
	const char *folder = host->number > 0 ? NULL : server->pin_place.path;
	struct error err = { 0 };
	int r = generation_pin(generation, folder, &server->pin_rules, &options, &err);

	if (r < 0) {
		int code = host_note_failure(server, host, generation, &err);

		return r == -ECHANGED ? r : code;
	}
	return 0;
}

static void archive_close(struct server *server, fuse_ino_t id)
{
	struct host *host = host_of(server, id);

	if (server->options->pins)
		generation_unpin(archive_find(host, id));
	end_use(server, host);
}

static void count_arrival(struct host *host)
{
	LOCKED(&host->lock);

	host->awaited -= host->awaited > 0;
}

static void open_generation(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	struct server *server = server_of(req);
	struct host *host = host_of(server, id);
	struct generation *generation = begin_use(server, host, id);
	int r = !generation ? -ESTALE : server->options->pins ? pin(req, host, generation) : 0;

	if (r < 0) {
		if (generation)
			end_use(server, host);
		reply_status(req, r);
		return;
	}
	count_arrival(host);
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
	idle_note_close(server, host_of(server, id));
}

const struct node_operations archive_operations = {
	.stat = archive_stat,
	.enter = archive_enter,
	.forget = archive_forget,
	.name_timeout = 0, /* so that each open or stat of the name comes to archive_enter() */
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
