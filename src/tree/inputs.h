/* The files and folders of which one gets a later mtime when the archive would come out otherwise.
 */
#pragma once

#include "source/stack.h"

enum input_kind {
	INPUT_READ,   /* a file, or a folder whose names matter */
	INPUT_PARENT, /* it matters only in that an older file may be moved onto a name in it */
};

/* `path` is absolute. `stamp` is what it had when it was read, or NULL if that is not known. */
typedef int (*input_fn)(void *context, const char *path, enum input_kind kind,
			const struct stamp *stamp);

/* Some come more than once. Stops at a visit that fails; fails by itself only with -ENOMEM. */
int stack_each_input(const struct stack *stack, input_fn visit, void *context);
