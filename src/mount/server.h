/* What the request handlers share. They run on many threads. */
#pragma once

#include <dirent.h>

#include "mount/host.h"
#include "mount/mount.h"

struct name {
	fuse_ino_t folder;
	const char *text;
	fuse_ino_t id;
	ino_t ino;
	mode_t mode;        /* only the type, for the archive and for out/ */
	const char *target; /* of a link that always says the same */
	bool is_hidden;     /* it is found, but not listed */
};

/* The names that every host has, which the options fix. Must not be moved. */
struct names {
	struct name items[10];
	size_t count;
	char archive_target[NAME_MAX + 16];
};

struct server {
	const struct mount_options *options;
	struct fuse_session *session; /* that serves; see session.c */
	dev_t device;
	struct names names;
	struct hosts hosts;
	struct idle idle;
	struct out_tree *out; /* NULL without --outdir */
	struct pin_rules pin_rules;
	struct snapshot_place pin_place; /* of host 0 */
	struct named_snapshot_options snapshot_options;
	struct snapshots_told told_of_snapshots;
	struct outer_folders outer_folders;
	atomic_size_t open_files; /* of archives and in out/, which an ending mount waits for */
	uid_t uid;
	gid_t gid;
	time_t started;

	pthread_mutex_t lock;  /* of the rest */
	struct table statuses; /* the text of each open status.json */
};

static inline struct server *server_of(fuse_req_t req)
{
	return fuse_req_userdata(req);
}

/* Answers with a negative errno, or with success. */
static inline void reply_status(fuse_req_t req, int r)
{
	fuse_reply_err(req, r < 0 ? -r : 0);
}

/* Whether the request is from root or from the mounting user. */
static inline bool requester_is_trusted(fuse_req_t req)
{
	return fuse_req_ctx(req)->uid == 0 || fuse_req_ctx(req)->uid == server_of(req)->uid;
}

/* Mounts, and sets server->session, which is to be closed even if this fails. */
int session_open(struct server *server, struct error *err);
/* Serves until the mount has gone, or has been told to end and has no open file left. */
int session_serve(struct server *server, struct error *err);
void session_close(struct server *server);

/* The handlers to give to libfuse. */
struct fuse_lowlevel_ops requests_table(void);

/* Borrows the options' strings. */
void names_init(struct names *names, const struct mount_options *options, bool out_is_link);
/* The `stat` operation of a node whose attributes the options fix. */
int names_stat(struct server *server, fuse_ino_t id, struct stat *st);
/* Attributes for a node that is as old as the mount. Of `id`, only the host counts. */
struct stat names_attributes(const struct server *server, fuse_ino_t id, ino_t ino, mode_t mode);

/* Whether to list an entry of the real folder `fd`. Sets the inode number and type in *shown. */
typedef bool (*listing_fn)(const struct server *server, int fd, const struct stat *folder,
			   const struct dirent64 *entry, struct stat *shown);
/* Answers a readdir from the real folder `fd`, with that folder's own offsets. */
void names_reply_listing(fuse_req_t req, int fd, size_t size, off_t offset, listing_fn shows);

/* Whether the mode and owners in `st` grant the requester `rights`: R_OK, W_OK, X_OK or several. */
bool requester_is_granted(fuse_req_t req, const struct stat *st, int rights);
/* Whether this canonical path leads the requester to the same folder as it leads the mount. */
bool requester_can_reach(fuse_req_t req, const char *folder);
/* For making a snapshot that the requester waits for, and giving up if it or the mount ends. */
struct copy_options requester_snapshot_options(fuse_req_t req, bool keeps_holes);

/* A new string with the diagnostics of a host's present archive in JSON, or NULL without memory. */
char *findings_render(struct host *host, const struct live_status *status);

/* Frees the text of each status.json that was still open when the mount ended. */
void status_close_all(struct server *server);
