/*
 * realpath(), but one that is not misled by the links in /proc. Through a mount's reflink/ it goes
 * to the virtual archive, which needs no snapshot and, unlike one, does not go when it is idle.
 */
#pragma once

#include "file/inherited.h"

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
