/* Who may read a source. `name` is relative to `folder`, whose own path is `location`. */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "base/scope.h"

#define ACL_NAME "system.posix_acl_access"
#define ACL_DEFAULT_NAME "system.posix_acl_default"

struct access_target {
	int folder;
	const char *location; /* "" with AT_FDCWD */
	const char *name;
	const struct stat *st;
};

static inline struct access_target access_target_of(const char *path, const struct stat *st)
{
	return (struct access_target){ .folder = AT_FDCWD, .location = "", .name = path, .st = st };
}

/* Whether its ACL denies `rights` to anyone but the owner. One that cannot be read does. */
bool access_acl_denies(const struct access_target *target, mode_t rights);
/* Whether neither its mode nor its ACL denies anyone `rights`, a mask of S_IROTH and S_IXOTH. */
bool access_is_public(const struct access_target *target, mode_t rights);

/* Whether anyone may pass through this folder, which is canonical, and through all above it. */
bool access_reaches_all(const char *folder);
bool access_has_capabilities(const struct access_target *target);
/* 0 if this process, whose effective user is `self`, may read the file, or a negative errno. */
int access_check_readable(const struct access_target *target, uid_t self);
