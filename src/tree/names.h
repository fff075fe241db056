/* The tree that the kernel would be left with, name by name. For cat, extract and diff. */
#pragma once

#include "source/recipe.h"
#include "tree/tree.h"

struct view_name {
	const char *path; /* "" for the root */
	const struct node *node;
	const struct view_name *parent;
	const struct view_name *first; /* of the names of the same file; may be this one */
	uint32_t links;                /* in the first: how many those are */
	uint32_t index;
};

/* Zeroed to begin with. */
struct view {
	struct stack *stack;
	struct tree *tree;
	ARRAY(struct view_name *) names; /* sorted bytewise, so the root is first */
	struct arena arena;
};

/* The recipe must flatten, and outlast the view. */
int view_load(struct view *view, const struct recipe *recipe, struct error *err);
void view_cleanup(struct view *view);

/* Fills in `names`. */
int view_list_names(struct view *view, struct error *err);
/* One of those, or NULL. */
const struct view_name *view_find_name(const struct view *view, const char *path);
/* The regular file that `name` leads to, through any symlinks. */
int view_find_file(struct view *view, const char *name, const struct node **node,
		   struct error *err);
