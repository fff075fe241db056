/*
 * What /proc/self/cwd and /proc/self/fd/N stood for at the start. A daemon gives both up, so
 * without this, /dev/stdin and its like would come to mean something else.
 */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"

/* A link in /proc leads to something that no path does, such as a pipe or a deleted file. */
#define ENAMELESS ENOLINK

struct inherited_link {
	const char *name;   /* "cwd", or a descriptor's number */
	const char *target; /* NULL if it is nameless */
};

struct inherited {
	pid_t pid; /* 0 if nothing has been recorded */
	ARRAY(struct inherited_link) links;
	struct arena arena;
};

int inherited_record(struct inherited *inherited, struct error *err);
/* -EBADF if there was no such link, or -ENAMELESS. */
int inherited_find(const struct inherited *inherited, const char *name, char target[PATH_MAX]);
void inherited_cleanup(struct inherited *inherited);

/* The kernel follows a link in /proc to its file, not by its text. -ENAMELESS if those differ. */
int inherited_check_target(const char *link, const char *target);
