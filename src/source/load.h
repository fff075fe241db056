/* From a recipe to a stack. This is all the reading that is done before an image's bytes are. */
#pragma once

#include "source/recipe.h"
#include "source/stack.h"

/* How often to start again when sources change under a scan or a copy. */
#define ATTEMPTS_MAX 5

/* `previous` and `watcher` may be NULL; with both, only what has changed is looked at. */
int stack_load(const struct recipe *recipe, const struct stack *previous, struct watcher *watcher,
	       struct stack **result, struct error *err);
