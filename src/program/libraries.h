/* The libraries that a loader would load, in its order. Each is taken. All fail with -EUNMET. */
#pragma once

#include "program/chain.h"
#include "program/linker.h"

int libraries_of_program(struct system *system, const struct linker *linker,
			 const struct binary *program, const struct chain *chain);
/* What dlopen() of `name` loads. *is_missing tells whether it fails for lack of that very library.
 */
int libraries_by_name(struct system *system, const struct linker *linker, const char *name,
		      bool *is_missing);
