/*
 * realpath(), but one that is not misled by the links in /proc. Through a mount's reflink/ it goes
 * to the virtual archive, which needs no snapshot and, unlike one, does not go when it is idle.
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

/*
 * What /proc/self/cwd and /proc/self/fd/N stood for at the start. A daemon gives both up, so
 * without this, /dev/stdin and its like would come to mean something else.
 */
struct inherited {
	pid_t pid; /* 0 if nothing has been recorded */
	ARRAY(struct inherited_link) links;
	struct arena arena;
};

int inherited_record(struct inherited *inherited, struct error *err);
void inherited_cleanup(struct inherited *inherited);

/* The path ends among the files that describe this very process. */
#define EOWNPROCESS ESRCH

struct resolved {
	char path[PATH_MAX]; /* canonical */
	bool is_redirected;  /* the kernel would end elsewhere */
};

/*
 * Takes this process's own links from `inherited`, unless that is NULL or has recorded nothing.
 * Returns a negative errno and no message.
 */
int resolve_path(const char *path, const struct inherited *inherited, struct resolved *result);
/* The path for the kernel to follow to the same place: `path` itself, or one in *room. */
const char *resolve_for_kernel(const char *path, struct resolved *room);
/* Records a failure of resolve_path(), and returns its negative errno. */
int resolve_fail(const char *path, int code, struct error *err);
