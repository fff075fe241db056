/* From a recipe to a stack. This is all the reading that is done before an image's bytes are. */
#pragma once

#include "source/recipe.h"
#include "source/stack.h"

/* How often to start again when sources change under a scan or a copy. */
#define ATTEMPTS_MAX 5

struct load_request {
	const struct recipe *recipe;
	/* Optional; with both, only what has changed is looked at. */
	const struct stack *previous;
	struct watcher *watcher;
	/* Optional: one more source, to go behind those of the recipe. */
	const struct source *last;
	/* Optional: those of the recipe, loaded already. It must outlast the result. */
	const struct stack *common;
};

int stack_load(const struct load_request *request, struct stack **result, struct error *err);
