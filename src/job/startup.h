/* Whether a new image starts as well as those that it is made from, or takes the place of. */
#pragma once

#include "save/stage.h"
#include "tree/read.h"

struct startup_check {
	const char *label;
	const struct cpio_input *input;
	struct unpacked *unpacked; /* of `input`, after verify_init() */
	const struct stack *sources;
	const string_array *replaced; /* if there are none, nothing is refused */
	warn_fn warn;
};

/* Warns of each faulty boot script that no image among the sources has by itself. */
int startup_check(const struct startup_check *check, struct error *err);
