/* Acting with another user's rights, for root under sudo. */
#pragma once

#include <sys/types.h>

#include "base/scope.h"

#define USER_GROUPS_MAX 1024

struct user {
	uid_t uid;
	gid_t gid;
	int group_count;
	gid_t groups[USER_GROUPS_MAX];
};

/* Whether this is root acting for an ordinary user through sudo; if so, for whom. */
bool user_behind_sudo(struct user *user);

/*
 * Returns run(context), called as `user` or, given NULL, as the caller. FUSE compares the real,
 * effective and saved ids, so the call is made on a thread that gives root up for good.
 */
int user_run(const struct user *user, int (*run)(void *), void *context);
