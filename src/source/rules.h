/* The options that decide what becomes of the files in a source. */
#pragma once

#include <stdatomic.h>

#include "base/array.h"
#include "base/path.h"
#include "image/filesystem.h"
#include "source/remarks.h"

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

/* --share-with */
struct twin_rule {
	const char *folder;           /* canonical, or NULL */
	struct filesystem filesystem; /* the only one on which files are opened */
	int64_t began; /* a file that has changed since is taken to be changing still */
};

struct spool_rule {
	/* Where a spool goes, if a file there can share blocks. */
	const char *folder; /* or NULL */
	/* Without that folder: in the nearest one that is writable, from `near` or the source up.
	 */
	bool goes_above_source;
	const char *near; /* or NULL */
	/* So many large files get a spool each in this folder, which extract then has only to name.
	 */
	const char *solo_folder;
	size_t solos_max;
};

struct rules {
	struct owner owner;
	enum mtime_rule mtime_rule;
	uint32_t mtime;
	ARRAY(struct exclude) excludes;
	ARRAY(struct place) left_out; /* vcpio's own output and mount point */
	bool no_hardlinks, one_file_system, crc;
	bool flattens;
	struct twin_rule twins;
	struct spool_rule spool;
	bool is_for_mount;
};

bool glob_matches(const char *glob, const char *path, bool is_folder);
/* `path` is the name in the archive. Only its last component is judged: parents come first. */
bool rules_exclude(const struct rules *rules, const char *path, bool is_folder);
/* The same for a name whose folders have not been judged. It has at most NEWC_NAME_MAX bytes. */
bool rules_exclude_whole(const struct rules *rules, const char *path, bool is_folder);
/* Once every source has been loaded. */
void rules_remark_on_excludes(const struct rules *rules, struct remarks *remarks);
/* A mount, which scans again and again, asks only of files that can be run, and so use them. */
bool rules_mind_capabilities(const struct rules *rules, mode_t mode);
bool rules_leave_out(const struct rules *rules, const struct stat *folder, const char *name);

/* The names under which a file is prepared before it is published begin like this. */
#define TEMPORARY_PREFIX ".vcpio-tmp-"

/* The folders in which any mount keeps a snapshot begin like this, and are in no archive. */
#define SNAPSHOT_PREFIX ".vcpio-reflink-"

bool is_snapshot_folder(const char *name);
