/* An output that is one of its own sources. */
#pragma once

#include "cli/build.h"

/* Refuses to replace a source by an archive that lacks some of it. */
int in_place_check(const struct stack *stack, const struct target *target, struct error *err);
/* If the output has all that the other sources would add, drops those and plans again. */
int in_place_drop_repeats(struct build *build, struct settings *settings,
			  const struct target *target, struct error *err);
