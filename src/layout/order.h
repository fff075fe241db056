/* The names of one of vcpio's own segments, in the bytewise order of their whole names. */
#pragma once

#include "layout/planner.h"

struct ordered_name {
	const char *parent; /* lasts as long as the plan */
	size_t parent_length;
	const char *name;
	const struct node *node;
	const struct provenance *from;
	bool is_grafted;
};

typedef int (*ordered_fn)(struct planner *planner, const struct ordered_name *name);

/* Visits the chosen names, the folders above them, and their grafts. Adds to `choices`, and sorts
 * it. */
int order_each_name(struct planner *planner, choice_array *choices, ordered_fn visit_name);
