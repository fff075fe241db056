/* From a recipe to a plan: load, merge, plan, and check the plan. */
#pragma once

#include "plan/plan.h"
#include "source/load.h"
#include "tree/tree.h"

struct plan_options {
	const struct codec *codec; /* in which the image is going to be compressed, or NULL */
	const struct image *tail;  /* gzipped bytes to end an otherwise raw image with, or NULL */
};

struct build_request {
	const struct recipe *recipe;
	struct plan_options options;
	/* Optional; with both, only what has changed is looked at. */
	const struct plan *previous;
	struct watcher *watcher;
	/* Optional: one more source, and a plan of the recipe alone, whose layers need no loading.
	 */
	const struct source *last;
	struct plan *common;
};

int plan_build(const struct build_request *request, struct plan **result, struct error *err);

/* Its two halves. The second takes the stack. */
int plan_load_sources(const struct build_request *request, struct stack **result,
		      struct error *err);
int plan_build_from(const struct build_request *request, struct stack *stack, struct plan **result,
		    struct error *err);

/* Two of its steps, which touch no file. */

/* Fills an empty plan with the segments that make the kernel arrive at the tree. */
int plan_segments(struct plan *plan, const struct tree *tree, const struct rules *rules,
		  const struct plan_options *options, struct error *err);
/* Fails unless unpacking the plan gives the tree, and the early reader finds its early files. */
int plan_check(const struct plan *plan, const struct tree *tree, const struct plan_options *options,
	       struct error *err);
