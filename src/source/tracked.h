/*
 * The paths that a tree depends on apart from the insides of directories: the sources themselves,
 * the locations in lists, and the folders above them. Any component of these may be a symlink
 * that gets swapped, so they are looked at again instead of being watched.
 */
#pragma once

#include "base/table.h"
#include "image/resolve.h"
#include "image/roles.h"
#include "source/node.h"

struct tracked_path {
	const char *path;
	struct stamp stamp;
	bool is_folder;
	unsigned roles;           /* a bit for each enum role; a source has its own in its layer */
	bool is_missing;          /* it led nowhere, and that was allowed */
	bool is_above, is_public; /* a folder above a source, and whether anyone may pass it */
	bool is_redirected;       /* resolve_path() and the kernel end at different places */
};

struct tracked {
	const struct inherited *inherited; /* borrowed; may be NULL */
	ARRAY(struct tracked_path) list;
	struct table above;
	struct arena arena;
	const char *private_file; /* the first that someone may not read or pass, or NULL */
	bool is_incomplete;       /* some path could not be tracked, and may change at any time */
};

/* Follows the absolute `path`, and remembers where it led. *canonical belongs to `tracked`. */
int tracked_follow(struct tracked *tracked, const char *path, const char **canonical,
		   struct stat *st, struct error *err);
/* Whether the absolute `path` leads nowhere: 1, and that is remembered; 0; or -ENOMEM. */
int tracked_note_missing(struct tracked *tracked, const char *path);
/* Makes a node of a regular file that tracked_follow() found. */
int tracked_describe_file(struct tracked *tracked, const char *canonical, const struct stat *st,
			  const struct rules *rules, struct node *node, struct error *err);
/* Remembers a file that has no say in who may read the archive. Borrows the path. 0 or -ENOMEM. */
int tracked_add_file(struct tracked *tracked, const char *canonical, const struct stamp *stamp,
		     enum role role);
/* Remembers a folder and those above it, as mere places for snapshots. After all the sources. */
int tracked_add_folder(struct tracked *tracked, const char *canonical);
bool tracked_changed(const struct tracked *tracked);
void tracked_cleanup(struct tracked *tracked);
