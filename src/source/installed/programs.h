/* Between the `program` line and the `library` line. */
#pragma once

#include "program/libraries.h"
#include "source/installed/installed_system.h"

struct programs {
	struct installed_system system;
	byte_array command_path;
	/* One for each loader of the programs so far, and each program with a search path. */
	ARRAY(struct caller) callers;
};

/* Makes gatherer->programs, unless it is there. */
int programs_open(struct gatherer *gatherer);
/* `program` may be NULL. Does nothing for a linker without a binary. */
int programs_note_caller(struct gatherer *gatherer, const struct linker *linker,
			 const struct binary *program);
