/* What to build an archive from. */
#pragma once

#include "image/resolve.h"
#include "source/node.h"
#include "source/spool.h"
#include "source/want.h"

struct source {
	const char *label;   /* as the user wrote it */
	char *path;          /* absolute; NULL for what could be read only once */
	byte_array text;     /* that, if it is a list */
	struct spool *spool; /* and if it is a container */
};

struct recipe {
	ARRAY(struct source) sources;
	want_array wants; /* of the command line */
	struct rules rules;
	const char *sysroot, *kver, *kmoddir, *list_dir; /* as the user wrote them, or NULL */
	bool has_read_input;
	char *cwd;                  /* what all relative paths start from */
	struct inherited inherited; /* for a mount to record, before it becomes a daemon */
};

int recipe_find_cwd(struct recipe *recipe, struct error *err);
/* A location in a list as a new, absolute path; NULL without memory. */
char *recipe_locate(const struct recipe *recipe, const char *location);
/* "-", pipes and files that no path names are read here and now. */
int recipe_add_source(struct recipe *recipe, const char *label, struct error *err);
/* Keeps `path` out of the archive, should it be inside a source. */
int recipe_leave_out(struct recipe *recipe, const char *path, struct error *err);
/* Drops every other source, and the wants. */
void recipe_keep_only(struct recipe *recipe, size_t index);
void recipe_cleanup(struct recipe *recipe);
