/* The names that every host has, which the options fix. Those in out/ are not among them. */
#pragma once

#include "base/mounts.h"
#include "mount/mount.h"
#include "mount/node.h"

/* What stat() shows. Those in out/ begin above these. */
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

struct name {
	fuse_ino_t folder;
	const char *text;
	fuse_ino_t id;
	ino_t ino;
	mode_t type;
	const char *target; /* of a link that always says the same */
	bool is_hidden;     /* it is found, but not listed */
};

/* Must not be moved. */
struct names {
	struct name items[8];
	size_t count;
	char archive_target[NAME_MAX + 16];
};

/* Borrows the options' strings. */
void names_init(struct names *names, const struct mount_options *options, bool out_is_link);
/* These return NULL if there is none. The ids that they take may be of any host. */
const struct name *names_find(const struct names *names, fuse_ino_t folder, const char *text);
const struct name *names_of_node(const struct names *names, fuse_ino_t id);
