#include "base/user.h"

#include <grp.h>
#include <pwd.h>
#include <sys/syscall.h>

#include "base/text.h"
#include "base/threads.h"

/* Some 32-bit machines keep the plain names for 16-bit ids. */
#ifdef SYS_setresuid32
#define SYS_ID(name) SYS_##name##32
#else
#define SYS_ID(name) SYS_##name
#endif

struct errand {
	const struct user *user;
	int (*run)(void *);
	void *context;
	int result;
};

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

/* The C library's wrappers would change every thread. */
static int become(const struct user *user)
{
	if (syscall(SYS_ID(setgroups), user->group_count, user->groups) < 0 ||
	    syscall(SYS_ID(setresgid), user->gid, user->gid, user->gid) < 0 ||
	    syscall(SYS_ID(setresuid), user->uid, user->uid, user->uid) < 0)
		return negative_errno();
	return 0;
}

static void *errand_run(void *context)
{
	struct errand *errand = context;

	errand->result = become(errand->user);
	if (errand->result == 0)
		errand->result = errand->run(errand->context);
	return NULL;
}

int user_run(const struct user *user, int (*run)(void *), void *context)
{
	struct errand errand = { user, run, context, 0 };
	pthread_t thread;
	int r;

	if (!user)
		return run(context);
	r = thread_start(&thread, errand_run, &errand);
	if (r < 0)
		return r;
	pthread_join(thread, NULL);
	return errand.result;
}
