/* What the user has asked to become of the sources. No job changes it. */
#pragma once

#include "base/array.h"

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

/* Something installed that is asked for by name, in a list or on the command line. */
enum want_kind {
	WANT_PROGRAM,
	WANT_LIBRARY,
	WANT_MODULE,
	WANT_FIRMWARE,
};

struct want {
	enum want_kind kind;
	const char *name;
	bool is_optional;
	const char *label; /* of the list, or the option */
	unsigned line;     /* of the list, or 0 */
	unsigned layer;    /* of the list; 0 for the command line, which comes before them all */
};

typedef ARRAY(struct want) want_array;

struct rules {
	struct owner owner;
	enum mtime_rule mtime_rule;
	uint32_t mtime;
	string_array excludes;
	bool no_hardlinks, one_file_system, crc, flattens;
	want_array wants;
	/* As the user wrote them, or NULL. */
	const char *share_with, *sysroot, *kver, *kmoddir, *list_dir;
};

/* An option that was given, and that changes an image's members only if it is flattened; or NULL.
 */
const char *rules_rewriting_option(const struct rules *rules);
/* The same for one that is about folders, lists or what is installed. */
const char *rules_locating_option(const struct rules *rules);

/* Whether a name in the archive matches a pattern of --exclude or --only. */
bool glob_matches(const char *glob, const char *path, bool is_folder);
