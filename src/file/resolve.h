/* realpath(), but one that is not misled by the links in /proc. */
#pragma once

#include "file/inherited.h"

/* The path ends among the files that describe this very process. */
#define EOWNPROCESS ESRCH

struct resolved {
	char path[PATH_MAX]; /* canonical */
	bool is_inherited;   /* a recorded link was used, so the kernel would end elsewhere */
};

/*
 * Takes this process's own links from `inherited`, unless that is NULL or has recorded nothing.
 * Returns a negative errno and no message.
 */
int resolve_path(const char *path, const struct inherited *inherited, struct resolved *result);
/* Records a failure of resolve_path(), and returns its negative errno. */
int resolve_fail(const char *path, int code, struct error *err);
