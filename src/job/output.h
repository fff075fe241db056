/* The second half of every job that saves: what it writes, and what protects the files there. */
#pragma once

#include "job/claims.h"
#include "job/depfile.h"

/* Must not be moved. */
struct output {
	struct builder builder;
	struct target target;
	char *folder; /* that holds the output; NULL for a pipe or a device */
	struct depfile depfile;
	struct save_options save;
	struct turn turn;
	bool is_in_place; /* the output is an initramfs among the sources */
	struct outcome *outcome;
};

#define OUTPUT_INIT                                                                                \
	{                                                                                          \
		.target = TARGET_INIT, .depfile = DEPFILE_INIT                                     \
	}

/* Finds the files that are to be written, and keeps them out of the sources. Changes nothing. */
int output_open(struct output *output, const struct request *request, const char *path,
		const struct env *env, struct outcome *outcome, struct error *err);
void output_cleanup(struct output *output);

/*
 * Waits until no other run is at work in the output's folder. A run needs its turn from before it
 * reads an output that is its own source, or else the layer of another run could be lost.
 */
int output_take_turn(struct output *output, struct error *err);
/* Looks at the output again, which another run may have replaced. */
int output_refresh(struct output *output, struct error *err);

/* Adds the claims that need no stager. The output's comes first. */
int output_claim(const struct output *output, struct claims *claims, struct error *err);
/* Fails on a clash between the claims and the tree, which may be NULL. Sets `is_in_place`. */
int output_check(struct output *output, struct claims *claims, const struct tree *tree,
		 struct error *err);
/*
 * Just before the commit: fails if an output that is its own source is no longer what was read. A
 * run that `commits` and has no turn yet takes `turn`, or a run in place could undo its rename.
 */
int output_confirm(const struct output *output, bool commits, struct turn *turn, struct error *err);

/* Writes the image to the output, and records that in the outcome. */
int output_write(struct output *output, const struct image *image, struct error *err);
/*
 * Stages the layout as the output, and records that in the outcome. The kernel and the loader entry
 * are first added to the claims, and checked against `tree`.
 */
int output_stage(struct output *output, const struct layout *layout, const struct tree *tree,
		 struct claims *claims, struct error *err);

/* Records a reason not to stage, and fails with it. */
int output_object(struct output *output, int result, const char *code, struct error *err,
		  const char *format, ...) PRINTF(5, 6);
