/* The libraries that a loader would load, in its order. Each is taken. All fail with -EUNMET. */
#pragma once

#include "program/chain.h"
#include "program/linker.h"

int libraries_of_program(struct system *system, const struct linker *linker,
			 const struct binary *program, const struct chain *chain);

/* What may call dlopen(). */
struct caller {
	struct linker linker;
	const struct binary *program; /* NULL for any without a search path of its own */
};

/* What dlopen() loads. *is_missing tells whether it fails for lack of that very library. */
int libraries_by_name(struct system *system, const struct caller *caller, const char *name,
		      bool *is_missing);
