/* From a tree to a plan that has been checked against it. */
#pragma once

#include "plan/plan.h"

struct plan_options {
	const struct codec *codec; /* in which the image is going to be compressed, or NULL */
	bool ends_compressed;      /* an image that has nothing compressed gets tail_image() */
	bool leads_with_marker;    /* one that is a single raw archive gets marker_part() */
	/* It is for the hosts of --each to build on, so it keeps its names, and has no bootconfig.
	 */
	bool is_common;
	/* A plan of the same recipe whose sums may be reused, or NULL. */
	const struct plan *previous;
};

/*
 * Takes the tree, which came from `recipe`. `common` is the plan of its common tree, or NULL. If
 * the tree lies over that one, the plan has only what is to be unpacked behind it, and fails
 * if nothing would do, although a whole plan might.
 */
int plan_build(struct tree *tree, const struct recipe *recipe, struct plan *common,
	       const struct plan_options *options, struct plan **result, struct error *err);

/* Fails if the rules have an option that no source of the plan could heed. */
int plan_check_options(const struct plan *plan, const struct rules *rules, struct error *err);

/* A step of plan_build() that touches no file: fills an empty plan with the tree's segments. */
int plan_segments(struct plan *plan, const struct tree *tree, const struct rules *rules,
		  const struct plan_options *options, struct error *err);
/* Fails unless unpacking the plan gives the tree, and the early reader finds its early files. */
int plan_check(const struct plan *plan, const struct tree *tree, const struct plan_options *options,
	       struct error *err);
