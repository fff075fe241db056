/* What the request handlers share. They run on many threads. */
#pragma once

#include "live/named_snapshot.h"
#include "mount/mount.h"
#include "mount/names.h"

struct server {
	const struct mount_options *options;
	struct fuse_session *session;
	struct names names;
	struct live *live;
	struct out_tree *out;            /* NULL without --outdir */
	char *pin_folder;                /* NULL without --pin */
	struct named_snapshot *snapshot; /* NULL without reflink/ */
	uid_t uid;
	gid_t gid;
	time_t started;
	atomic_uint_fast64_t read_bytes, shared_bytes, written_bytes;

	pthread_mutex_t lock;  /* of the rest */
	struct table archives; /* the generations that the kernel knows, by node id */
	struct table statuses; /* the text of each open status.json */
	struct error last_failure;
};

extern const struct fuse_lowlevel_ops server_requests;

static inline struct server *server_of(fuse_req_t req)
{
	return fuse_req_userdata(req);
}

/* Answers with a negative errno, or with success. */
static inline void reply_status(fuse_req_t req, int r)
{
	fuse_reply_err(req, r < 0 ? -r : 0);
}

/* Those of a node that has been there since the mount was made. */
struct stat server_attributes(const struct server *server, ino_t ino, mode_t mode);
/*
 * Logs why a request for this generation failed, unless that was the last thing logged, and
 * cleans `err` up. Returns the errno for the caller.
 */
int server_note_failure(struct server *server, const struct generation *generation,
			struct error *err);

/* These free what the kernel still knew when the mount ended. */
void archive_forget_all(struct server *server);
void status_close_all(struct server *server);
