/* One file of any type, as it will appear in the archive, and where its data is. */
#pragma once

#include "base/arena.h"
#include "file/source_file.h"
#include "source/rules.h"

/* A canonical folder, then a name as long as the archive allows. */
#define LOCATION_MAX (2 * PATH_MAX + 2)

enum node_flag {
	NODE_IN_FOLDER = 1 << 0, /* `location` is the folder, not the file */
	NODE_LINKED = 1 << 1,    /* may have other names in the archive */
	NODE_PRIVATE = 1 << 2,   /* someone may not read it */
	NODE_CLAMPED = 1 << 3,   /* its mtime does not fit the format */
	NODE_IN_MEMORY = 1 << 4, /* its data is `bytes` */
	NODE_MOUNTED = 1 << 5,   /* a mounted archive, open as `fd` */
	NODE_ALIASED = 1 << 6,   /* found in a folder, and its inode has other names somewhere */
};

/* Immutable once built. The strings belong to whatever holds the node. */
struct node {
	const char *name;
	const char *location;
	struct stamp stamp;
	uint64_t size; /* of its data */
	union {
		uint64_t offset; /* of its data in the file at `location` */
		const char *bytes;
		dev_t rdev;
	};
	uint32_t uid, gid, mtime;
	uint32_t check; /* the sum of its data, with --crc */
	union {
		int watch; /* the watcher's number for its inode, or 0 */
		int fd;
	};
	uint16_t mode, flags;
};

/* Fills in all that stat() tells, but not the name, the location or a symlink's target. */
void node_describe(struct node *node, const struct stat *st, const struct rules *rules,
		   const struct owner *owner);
void node_set_mtime(struct node *node, int64_t seconds, const struct rules *rules);
void node_set_target(struct node *node, const char *target);
/* Reads the target of the symlink `name` in `folder`. Returns a negative errno and no message. */
int node_read_target(struct node *node, int folder, const char *name, struct arena *arena);

/* The source's path may be kept in `buffer`. */
struct source_file node_file(const struct node *node, char buffer[LOCATION_MAX]);

/* Refuses a regular file that the format cannot hold, and sums it if the rules ask for that. */
int node_admit_file(struct node *node, const struct rules *rules, struct error *err);

/* Whether both give the same bytes, from the same place. */
bool node_equal(const struct node *a, const struct node *b);
