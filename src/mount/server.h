/* What the request handlers share. They run on many threads. */
#pragma once

#include <sys/stat.h>

#include "mount/idle.h"
#include "mount/names.h"

struct server {
	const struct mount_options *options;
	struct fuse_session *session;
	struct names names;
	struct hosts hosts;
	struct idle idle;
	struct out_tree *out; /* NULL without --outdir */
	struct pin_rules pin_rules;
	struct snapshot_place pin_place; /* of host 0 */
	struct named_snapshot_options snapshot_options;
	struct snapshots_told told_of_snapshots;
	uid_t uid;
	gid_t gid;
	time_t started;

	pthread_mutex_t lock;  /* of the rest */
	struct table statuses; /* the text of each open status.json */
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

/* Those of a node that has been there since the mount was made. Of `id`, only the host counts. */
struct stat server_attributes(const struct server *server, fuse_ino_t id, ino_t ino, mode_t mode);
/* Answers a lookup with one of the mount's own nodes. */
void folder_reply_entry(fuse_req_t req, fuse_ino_t id);
/* Frees what was still open when the mount ended. */
void status_close_all(struct server *server);
