#include "base/user.h"

#include <grp.h>
#include <pwd.h>

#include "base/rights.h"
#include "base/text.h"

static bool id_from_environment(const char *name, uint64_t *id)
{
	const char *value = getenv(name);

	return value && text_to_number(value, 10, UINT32_MAX - 1, id);
}

bool user_behind_sudo(struct user *user)
{
	char strings[4 * KIB];
	struct passwd account, *found = NULL;
	uint64_t uid, gid;

	if (geteuid() != 0 || !id_from_environment("SUDO_UID", &uid) ||
	    !id_from_environment("SUDO_GID", &gid) || uid == 0)
		return false;
	user->uid = uid;
	user->gid = gid;
	user->group_count = USER_GROUPS_MAX;
	getpwuid_r(user->uid, &account, strings, sizeof(strings), &found);
	if (!found || getgrouplist(found->pw_name, user->gid, user->groups, &user->group_count) < 0)
		user->group_count = 0;
	return true;
}

int user_run(const struct user *user, int (*run)(void *), void *context)
{
	struct rights rights = { 0 };

	if (!user)
		return run(context);
	for (int kind = 0; kind < ID_KINDS; kind++) {
		rights.uids[kind] = user->uid;
		rights.gids[kind] = user->gid;
	}
	rights.groups = (id_array){ .items = (id_t *)user->groups, .count = user->group_count };
	return rights_run(&rights, run, context);
}
