/*
 * The archive's nodes. Size and page cache belong to a node id, so each generation has its own:
 * an open file keeps its generation, and an unchanged archive keeps its cache.
 */
#include <signal.h>

#include "base/proc.h"
#include "base/threads.h"
#include "mount/server.h"

#define SECTOR 512

struct known_archive {
	struct generation *generation;
	uint64_t lookups;
};

static fuse_ino_t id_of(const struct generation *generation)
{
	return generation->number * KIND_COUNT + KIND_ARCHIVE;
}

static struct stat attributes_of(const struct server *server, const struct generation *generation)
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

void archive_forget(struct server *server, fuse_ino_t id, uint64_t count)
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

/* The name is never cached, so that each open or stat of it comes here. */
void archive_lookup(fuse_req_t req)
{
	struct server *server = server_of(req);
	AUTO(generation) struct generation *generation = NULL;
	struct fuse_entry_param entry = { .attr_timeout = TIMEOUT_FOREVER };

	if (live_current(server->live, &generation) < 0 || remember(server, generation) < 0) {
		reply_status(req, -EIO);
		return;
	}
	entry.ino = id_of(generation);
	entry.attr = attributes_of(server, generation);
	if (fuse_reply_entry(req, &entry) < 0)
		archive_forget(server, entry.ino, 1);
}

void archive_getattr(fuse_req_t req, fuse_ino_t id)
{
	const struct generation *generation = archive_find(server_of(req), id);
	struct stat st;

	if (!generation) {
		reply_status(req, -ESTALE);
		return;
	}
	st = attributes_of(server_of(req), generation);
	fuse_reply_attr(req, &st, TIMEOUT_FOREVER);
}

/* A fatal signal shows as a pending SIGKILL. What cannot be read is taken for the worst. */
static bool is_dying(pid_t thread)
{
	AUTO_FREE char *pending = proc_status_field(thread, "SigPnd");

	return !pending || strtoull(pending, NULL, 16) & 1U << (SIGKILL - 1);
}

/* Giving up for any other signal would fail open() with EINTR, which callers do not expect. */
static bool opener_lives(void *req, uint64_t offset, uint64_t end)
{
	return !fuse_session_exited(server_of(req)->session) &&
	       !(fuse_req_interrupted(req) && is_dying(fuse_req_ctx(req)->pid));
}

/* ESTALE makes the kernel look the name up again, and open the next generation. */
static int pin(fuse_req_t req, struct generation *generation)
{
	struct copy_options options = { REFLINK_AUTO, true, opener_lives, req };
	struct server *server = server_of(req);
	struct error err = { 0 };
	int r = generation_pin(generation, server->pin_folder, &options, &err);

	if (r < 0)
		archive_note_failure(server, generation, &err);
	return r == 0 || r == -ECHANGED || r == -EINTR || r == -ENOSPC ? r : -EIO;
}

void archive_open_node(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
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

void archive_close(struct server *server, fuse_ino_t id)
{
	if (server->pin_folder)
		generation_unpin(archive_find(server, id));
}
