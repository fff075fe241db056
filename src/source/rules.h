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
	/* Of a child under --each, or 0. That user is mapped too, and on their files that group. */
	uint32_t child_uid, child_gid;
};

enum mtime_rule {
	MTIME_KEPT,
	MTIME_CLAMPED,
	MTIME_FIXED,
};

/* Something installed that is asked for by name, in a list or on the command line. */
enum want_kind {
	WANT_PACKAGE,
	WANT_PROGRAM,

	WANT_LIBRARY,
	WANT_MODULE,
	WANT_FIRMWARE,
	WANT_SOURCES, /* for --with-needs; no line asks for it */
};

struct want {
	enum want_kind kind;
	const char *name;
	bool is_optional;
	bool prefers_sources; /* a program that is taken from the sources if they have it */
	const char *label;    /* of the list, or the option */
	unsigned line;        /* of the list, or 0 */
	unsigned layer;       /* of the list; 0 for the command line, which comes before them all */
};

typedef ARRAY(struct want) want_array;

/* Whether the programs, scripts and modules of the sources bring what the sources lack. */
enum needs_rule {
	NEEDS_NONE,
	NEEDS_WARNED,   /* what is not installed either draws a warning */
	NEEDS_REQUIRED, /* what is not installed either is an error */
};

/* What the first layer of a guest has for `run`. */
struct guest_command {
	const char *script;          /* shell text that sets what guest/run.sh needs */
	const char *location, *path; /* optional: a file of this machine, and where it goes */
};

struct rules {
	struct owner owner;
	enum mtime_rule mtime_rule;
	uint32_t mtime;
	string_array excludes;
	bool no_hardlinks, one_file_system, crc, flattens;
	want_array wants;
	enum needs_rule with_needs;
	bool is_guest;                             /* the first layer sets up a test guest */
	const struct guest_command *guest_command; /* or NULL */
	/* As the user wrote them, or NULL. */
	const char *share_with, *sysroot, *kver, *kmoddir, *list_dir;
};

/* A given option that changes an image's members only if it is flattened; or NULL. */
static inline const char *rules_rewriting_option(const struct rules *rules)
{
	if (rules->owner.rule == OWNER_FIXED)
		return "--owner";
	if (rules->mtime_rule == MTIME_FIXED)
		return "--mtime";
	if (rules->no_hardlinks)
		return "--no-hardlinks";
	return rules->crc ? "--crc" : NULL;
}

/* A given option that is about folders, lists or what is installed; or NULL. */
static inline const char *rules_locating_option(const struct rules *rules)
{
	if (rules->one_file_system)
		return "--one-file-system";
	if (rules->list_dir)
		return "--list-dir";
	if (rules->sysroot)
		return "--sysroot";
	if (rules->kver)
		return "--kver";
	return rules->kmoddir ? "--kmoddir" : NULL;
}
