/* The first half of every job: from a request to a tree, or to a layout. */
#pragma once

#include "image/archive.h"
#include "job/job.h"

/* Must not be moved. */
struct builder {
	const struct request *request;
	const struct env *env;
	struct recipe recipe;
	/* The request's or, if the recipe repacks, that of an image that had to be flattened. */
	struct compression compression;
	bool is_for_dracut; /* the last layout is to be staged raw, and has a tree of dracut's */
	bool has_warned;    /* of the sources, which a later attempt does not do again */
	/* Optional: may refuse a tree before it is laid out. */
	int (*check)(void *context, struct tree *tree, struct error *err);
	void *context;
	struct arena arena;
};

/* Opens nothing yet, so that the caller can say what the recipe is to leave out. */
int builder_init(struct builder *builder, const struct request *request, const struct env *env,
		 struct error *err);
void builder_cleanup(struct builder *builder);

/* Adds the sources, and reads those that are pipes. `output` is the result's folder, or NULL. */
int builder_open(struct builder *builder, const char *output, struct error *err);
/* Makes *path canonical. It must be a folder. */
int builder_resolve_folder(struct builder *builder, const char **path, struct error *err);

/* Warns of each option about folders, lists or installed files that these trees do not use. */
void builder_warn_of_options(const struct builder *builder, struct tree *const *trees,
			     size_t count);

/* Each attempt calls one of these. */
int builder_load(struct builder *builder, struct tree **result, struct error *err);
int builder_lay_out(struct builder *builder, struct layout **result, struct error *err);
/* A layout of one source alone, with no warnings. */
int builder_lay_out_one(struct builder *builder, const struct source *source,
			struct layout **result, struct error *err);

/* The bytes that list and explain look at: a lone image as it is, or else what write would save. */
struct view {
	/* The caller's, but it flattens a lone image if an option needs that. */
	struct request request;
	struct builder builder;
	struct layout *layout;  /* NULL for a lone image */
	struct archive archive; /* of a lone image */
	const struct image *image;
};

#define VIEW_INIT                                                                                  \
	{                                                                                          \
		.archive = ARCHIVE_INIT                                                            \
	}

int view_open(struct view *view, const struct request *request, const struct env *env,
	      struct error *err);
int view_walk(const struct view *view, const struct cpio_visitor *visitor, void *context,
	      struct error *err);
void view_cleanup(struct view *view);
