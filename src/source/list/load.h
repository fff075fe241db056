/* For the drop-in, which takes the items of a list as they come. */
#pragma once

#include "source/list/parse.h"
#include "source/stack.h"

/* The node for an item that is not a `tree`, but for its name. It belongs to `stack`. */
int list_item_node(const struct list_item *item, const struct recipe *recipe, struct stack *stack,
		   struct node **result, struct error *err);
