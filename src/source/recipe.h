/* What to build an archive from. */
#pragma once

#include "file/inherited.h"
#include "source/node.h"
#include "source/spool.h"

struct source {
	const char *label;   /* as the user wrote it */
	char *path;          /* absolute; NULL for what could be read only once */
	byte_array text;     /* that, if it is a list */
	struct spool *spool; /* and if it is a container */
};

struct recipe {
	ARRAY(struct source) sources;
	struct rules rules;
	bool has_read_input;
	char *cwd;                  /* what the locations in lists are relative to */
	struct inherited inherited; /* for a mount to record, before it becomes a daemon */
};

/* "-", pipes and files that no path names are read here and now. */
int recipe_add_source(struct recipe *recipe, const char *label, struct error *err);
/* Keeps `path` out of the archive, should it be inside a source. */
int recipe_leave_out(struct recipe *recipe, const char *path, struct error *err);
/* Drops every other source. */
void recipe_keep_only(struct recipe *recipe, size_t index);
void recipe_cleanup(struct recipe *recipe);
