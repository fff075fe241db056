/* A dynamic loader, glibc's or musl's, and the rules by which it looks for libraries. */
#pragma once

#include "program/system.h"

struct linker {
	const char *path; /* as programs name it */
	const struct binary *binary;
	bool is_musl;
	const char *own_path; /* searched last */
};

/* Takes musl's path file, if there is one. Borrows `path`. */
int linker_open(struct system *system, const char *path, const struct binary *binary,
		struct linker *linker);
/* Whether a library of that name is the loader itself. */
bool linker_provides(const struct linker *linker, const char *name);
/* Puts in $ORIGIN, which may be NULL, and $LIB. False if the loader would skip the result. */
bool linker_expand(const struct linker *linker, const char *text, const char *origin,
		   char result[PATH_MAX]);
