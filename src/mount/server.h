/* What the request handlers share. They run on many threads. */
#pragma once

#define FUSE_USE_VERSION 312
#include <fuse_lowlevel.h>

#include "mount/mount.h"

/* The low bits of a node id tell what it is; the rest count generations, or inodes of out/. */
enum node_kind {
	KIND_ARCHIVE,
	KIND_ROOT,
	KIND_STATUS,
	KIND_OUT,
	KIND_COUNT,
};

static_assert(KIND_ROOT == FUSE_ROOT_ID, "the kernel fixes the root's id");

static inline enum node_kind kind_of(fuse_ino_t id)
{
	return id % KIND_COUNT;
}

/* What stat() shows. Those of out/ begin above these. */
enum {
	INO_ROOT = 1,
	INO_ARCHIVE,
	INO_STATUS,
	INO_OUT,
};

/* An archive's attributes belong to its generation, and never change. */
#define TIMEOUT_FOREVER 1e9
#define IO_SIZE_BEST (128 * KIB)

struct server {
	const struct mount_options *options;
	struct fuse_session *session;
	struct live *live;
	struct out_tree *out; /* NULL without --outdir */
	char *pin_folder;     /* NULL without --pin */
	uid_t uid;
	gid_t gid;
	time_t started;
	atomic_uint_fast64_t read_bytes, shared_bytes, written_bytes;

	pthread_mutex_t lock;  /* of the rest */
	struct table archives; /* the generations that the kernel knows, by node id */
	struct table statuses; /* the text of each open status.json */
	struct error last_failure;
};

extern const struct fuse_lowlevel_ops server_operations;

static inline struct server *server_of(fuse_req_t req)
{
	return fuse_req_userdata(req);
}

/* Answers with a negative errno, or with success. */
static inline void reply_status(fuse_req_t req, int r)
{
	fuse_reply_err(req, r < 0 ? -r : 0);
}

struct stat server_attributes(const struct server *server, ino_t ino, mode_t mode);

/* archive.c */
void archive_lookup(fuse_req_t req);
void archive_forget(struct server *server, fuse_ino_t id, uint64_t count);
void archive_forget_all(struct server *server);
void archive_getattr(fuse_req_t req, fuse_ino_t id);
void archive_open_node(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file);
void archive_close(struct server *server, fuse_ino_t id);
/* The kernel does not forget a node that has a request or an open file, so it may be borrowed. */
struct generation *archive_find(struct server *server, fuse_ino_t id);

/* archive_data.c */
void archive_read(fuse_req_t req, fuse_ino_t id, size_t size, uint64_t offset);
void archive_seek(fuse_req_t req, fuse_ino_t id, uint64_t offset, int whence);
void archive_slices(fuse_req_t req, fuse_ino_t id, const void *request, size_t size);
void archive_copy(fuse_req_t req, fuse_ino_t id, uint64_t offset, int to, uint64_t to_offset,
		  uint64_t size);
/* Logs why a request failed, unless that was the last thing logged, and cleans `err` up. */
void archive_note_failure(struct server *server, const struct generation *generation,
			  struct error *err);
/* status.c */
struct stat status_attributes(const struct server *server);
void status_open(fuse_req_t req, struct fuse_file_info *file);
void status_read(fuse_req_t req, size_t size, uint64_t offset, struct fuse_file_info *file);
void status_close(struct server *server, uint64_t handle);
void status_close_all(struct server *server);
