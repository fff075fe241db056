/* From the sources on a command line to an image. */
#pragma once

#include "cli/settings.h"
#include "image/archive.h"

/* Must not be moved. */
struct build {
	bool has_warned; /* of the sources; a later attempt does not again */
	struct layout *layout;
	const struct image *image;
	struct cpio_input input;
	const char *lone_image; /* the name of `archive`, if that is what `image` is */
	struct archive archive;
	struct joined_image sections; /* of that, if it is a UKI */
};

#define BUILD_INIT                                                                                 \
	{                                                                                          \
		.archive = ARCHIVE_INIT                                                            \
	}

/* Adds the operands from `first` on to the recipe. */
int build_add_sources(struct settings *settings, size_t first, struct error *err);
/* Scans and lays out; may be called again. */
int build_plan(struct build *build, const struct settings *settings, struct error *err);
/* Sets `image` and `input` for one file, as it is. For a UKI they are its initramfs. */
int build_open(struct build *build, const char *path, enum format *format, struct error *err);
/* Sets `image` and `input` for the operands; a lone image is taken as it is, with no layout. */
int build_view(struct build *build, struct settings *settings, struct error *err);
int build_walk(const struct build *build, const struct cpio_visitor *visitor, void *context,
	       struct error *err);
/*
 * Loads the recipe's sources for cat, extract or diff, and warns of what is wrong with them. The
 * last view that a command loads also warns of patterns that have matched in none.
 */
int build_load_view(struct view *view, const struct recipe *recipe, bool is_last,
		    struct error *err);
void build_cleanup(struct build *build);

/* Says why a mounted archive was read, if it was. */
void remote_explain(const struct remote *remote);
