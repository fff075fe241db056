/* The options that decide what becomes of the files in a source. */
#pragma once

#include <stdatomic.h>

#include "base/array.h"
#include "base/path.h"

enum owner_rule {
	OWNER_MAPPED, /* the given ids, the caller's, become 0 */
	OWNER_KEPT,
	OWNER_FIXED,
};

struct owner {
	enum owner_rule rule;
	uint32_t uid, gid;
};

enum mtime_rule {
	MTIME_KEPT,
	MTIME_CLAMPED,
	MTIME_FIXED,
};

struct exclude {
	const char *glob;
	atomic_bool has_matched; /* ever; scans set it, from several threads */
};

struct rules {
	struct owner owner;
	enum mtime_rule mtime_rule;
	uint32_t mtime;
	ARRAY(struct exclude) excludes;
	ARRAY(struct place) left_out; /* vcpio's own output and mount point */
	bool no_hardlinks, one_file_system, crc;
	bool is_for_mount;
};

/* `path` is the name in the archive. Only its last component is judged: parents come first. */
bool rules_exclude(const struct rules *rules, const char *path, bool is_folder);
/* A mount, which scans again and again, asks only of files that can be run, and so use them. */
bool rules_mind_capabilities(const struct rules *rules, mode_t mode);
bool rules_leave_out(const struct rules *rules, const struct stat *folder, const char *name);

/* The names under which a file is prepared before it is published begin like this. */
#define TEMPORARY_PREFIX ".vcpio-tmp-"

/* The folders in which any mount keeps a snapshot begin like this, and are in no archive. */
#define SNAPSHOT_PREFIX ".vcpio-reflink-"

bool is_snapshot_folder(const char *name);
