/* What the kernel lets a thread do with files, and running code with another thread's rights. */
#pragma once

#include <sys/types.h>

#include "base/array.h"

/* In the order of /proc/PID/status. */
enum id_kind {
	ID_REAL,
	ID_EFFECTIVE,
	ID_SAVED,
	ID_FILESYSTEM,
	ID_KINDS,
};

typedef ARRAY(id_t) id_array;

struct rights {
	id_t uids[ID_KINDS], gids[ID_KINDS];
	id_array groups;
	uint64_t capabilities; /* the effective ones */
};

/*
 * Fills zeroed `rights` with those of a thread, as /proc numbers it, or of PROC_SELF.
 * Capabilities in another user namespace count for none.
 */
int rights_read(pid_t thread, struct rights *rights);
void rights_cleanup(struct rights *rights);
bool rights_equal(const struct rights *a, const struct rights *b);

/*
 * Returns run(context), called on a thread that takes on `rights` for good, as do the threads that
 * it starts; or a negative errno, without the call, if that cannot be done.
 */
int rights_run(const struct rights *rights, int (*run)(void *), void *context);

#define USER_GROUPS_MAX 1024

/* The user for whom root acts under sudo. */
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
