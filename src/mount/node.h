/* The nodes of a mount. Each kind is one table of operations, which requests.c consults. */
#pragma once

#define FUSE_USE_VERSION 312
#include <fuse_lowlevel.h>
#include <sys/stat.h>

#include "base/mounts.h"

struct server;

enum node_kind {
	KIND_ARCHIVE,
	KIND_FOLDER,
	KIND_STATUS,
	KIND_OUT,
	KIND_LINK,
	KIND_SNAPSHOT_LINK,
	KIND_HOST_HALF,
	KIND_COMMON_HALF, /* of a host that shares none; otherwise that name leads to the archive of
			     host 0 */

	KIND_COUNT,
};

/* A node id is its kind and a number: of a generation, of an inode of out/, or of a fixed name. */
#define NODE_ID(kind, number) ((fuse_ino_t)(number)*KIND_COUNT + (kind))

static_assert(NODE_ID(KIND_FOLDER, 0) == FUSE_ROOT_ID, "the kernel fixes the root's id");

static inline enum node_kind kind_of(fuse_ino_t id)
{
	return id % KIND_COUNT;
}

/* Under --each, a node id also holds the number of its host, as a multiple of this. */
#define HOST_STRIDE NODE_ID(0, (uint64_t)1 << 40)
#define HOSTS_MAX 1000000

static inline fuse_ino_t id_in_host(fuse_ino_t id, uint64_t host)
{
	return host * HOST_STRIDE + id;
}

static inline fuse_ino_t id_without_host(fuse_ino_t id)
{
	return id % HOST_STRIDE;
}

/* The inode numbers that stat() shows. Those of the files in out/ begin above INO_OUT. */
enum {
	INO_ROOT = 1,
	INO_ARCHIVE,
	INO_STATUS,
	INO_SNAPSHOT = SNAPSHOT_INO,
	INO_ARCHIVE_LINK,
	INO_REFLINK,
	INO_VIRTUAL,

	INO_OUT,
};

/* Each generation has its own, since a TFTP server takes an equal number for the same file. */
#define GENERATION_INO_MARK ((uint64_t)1 << 61)
#define HOST_HALF_INO_MARK ((uint64_t)1 << 60)
#define COMMON_HALF_INO_MARK ((uint64_t)1 << 62)

#define TIMEOUT_FOREVER 1e9

/* All but `stat` are optional. Failures are negative errnos. */
struct node_operations {
	int (*stat)(struct server *server, fuse_ino_t id, struct stat *st);
	/* In a folder of the mount's own: sets *child to the node that `name` stands for. */
	int (*find)(struct server *server, fuse_ino_t id, const char *name, fuse_ino_t *child);
	/* Counts a lookup of one of the mount's own names, and sets *id to what it means now. */
	int (*enter)(struct server *server, fuse_ino_t *id);
	void (*forget)(struct server *server, fuse_ino_t id, uint64_t count);
	/* For how long the kernel may keep a name that `find` gave, and what `stat` says. */
	double name_timeout, stat_timeout;
	struct fuse_lowlevel_ops requests; /* that this kind answers itself */
};

extern const struct node_operations archive_operations, folder_operations, status_operations,
	out_operations, link_operations, snapshot_link_operations, fleet_operations;
