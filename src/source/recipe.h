/*
 * The sources of one job, opened, and what that job has worked out about where it runs. It is
 * complete before the first load, and every attempt or generation loads from it anew.
 */
#pragma once

#include "base/diagnostics.h"
#include "base/path.h"
#include "image/filesystem.h"
#include "image/resolve.h"
#include "source/globs.h"
#include "source/rules.h"
#include "source/spool.h"

struct source {
	const char *label;  /* as the user wrote it */
	char *path;         /* absolute; NULL for a pipe or a descriptor, which was read at once */
	const char *choice; /* the end of the label, if that is SOURCE:CHOICE; or NULL */

	/* Of a source without a path. */
	struct stamp identity; /* of what it was read from */
	byte_array text;       /* if it is a list */
	struct spool *spool;   /* if it is a container */
};

/* Where --share-with looks for twins. */
struct twin_rule {
	const char *folder;           /* canonical, or NULL */
	struct filesystem filesystem; /* the only one on which files are opened */
	int64_t began; /* a file that has changed since is taken to be changing still */
};

struct recipe {
	const struct rules *rules; /* borrowed */
	ARRAY(struct source) sources;
	char *cwd;                    /* what all relative paths start from */
	struct inherited inherited;   /* a mount records this before it becomes a daemon */
	ARRAY(struct place) left_out; /* the job's own outputs, or its mount point */
	struct twin_rule twins;
	struct spool_rule spool;
	bool is_live;     /* it is loaded again and again, for a mount */
	bool repacks;     /* an image that has to be flattened is going to be compressed again */
	const char *host; /* the value of ${HOST} while a child of --each is loaded, or NULL */
	struct globs *excludes;
};

int recipe_init(struct recipe *recipe, const struct rules *rules, struct error *err);
void recipe_cleanup(struct recipe *recipe);

/* "-", pipes and files that no path names are read here and now. Borrows the label. */
int recipe_add_source(struct recipe *recipe, const char *label, struct error *err);
/* A copy of the recipe with `source` alone. It borrows everything, and needs no cleanup. */
struct recipe recipe_of_one(const struct recipe *recipe, const struct source *source);
/*
 * If the source's path leads nowhere, but does without a colon and what follows, cuts that off and
 * makes it the choice. The path must end as the label does.
 */
void source_split_choice(struct source *source);
/* A location in a list as a new, absolute path; NULL without memory. */
char *recipe_locate(const struct recipe *recipe, const char *location);

/* Keeps `path`, and the temporary names beside it, out of the archive if it is inside a source. */
int recipe_leave_out(struct recipe *recipe, const char *path, struct error *err);
/* With a NULL `folder`, whether there is any folder in which the name is left out. */
bool recipe_leaves_out(const struct recipe *recipe, const struct stat *folder, const char *name);

/* Whether --exclude matches a name in the archive, whose folders are known not to match. */
bool recipe_excludes(const struct recipe *recipe, const char *path, bool is_folder);
/* Whether --exclude matches a name of at most NEWC_NAME_MAX bytes, or any folder above that. */
bool recipe_excludes_whole(const struct recipe *recipe, const char *path, bool is_folder);
/* Once every source has been loaded, warns of the patterns that have matched nothing. */
void recipe_warn_of_idle_excludes(const struct recipe *recipe, struct diagnostics *diagnostics);

/* The folders in which any mount keeps a snapshot begin like this, and are in no archive. */
#define SNAPSHOT_PREFIX ".vcpio-reflink-"
bool is_snapshot_folder(const char *name);
