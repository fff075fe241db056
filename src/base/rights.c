#include "base/rights.h"

#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "base/proc.h"
#include "base/text.h"
#include "base/threads.h"

/* Some 32-bit machines keep the plain names for 16-bit ids. */
#ifdef SYS_setresuid32
#define SYS_ID(name) SYS_##name##32
#else
#define SYS_ID(name) SYS_##name
#endif

struct errand {
	const struct rights *rights;
	int (*run)(void *);
	void *context;
	int result;
};

static int parse_ids(const char *status, const char *label, id_array *ids)
{
	AUTO_FREE char *value = proc_text_value(status, label);
	uint64_t id;

	if (!value)
		return -ENODATA;
	for (char *rest = value, *word; (word = strtok_r(rest, " \t", &rest));) {
		if (!text_to_number(word, 10, UINT32_MAX - 1, &id))
			return -ENODATA;
		if (array_push(ids, (id_t)id) < 0)
			return -ENOMEM;
	}
	return 0;
}

int rights_read(pid_t thread, struct rights *rights)
{
	AUTO(array) byte_array status = { 0 };
	AUTO(array) id_array uids = { 0 }, gids = { 0 };
	AUTO_FREE char *capabilities = NULL;
	int r = io_read_file(proc_path(thread, "status").text, &status);

	if (r == 0)
		r = parse_ids(status.items, "Uid:", &uids);
	if (r == 0)
		r = parse_ids(status.items, "Gid:", &gids);
	if (r == 0)
		r = parse_ids(status.items, "Groups:", &rights->groups);
	if (r < 0 || uids.count != ID_KINDS || gids.count != ID_KINDS)
		return r ?: -ENODATA;
	memcpy(rights->uids, uids.items, sizeof(rights->uids));
	memcpy(rights->gids, gids.items, sizeof(rights->gids));
	/* A kernel without user namespaces has no ns/user. */
	if (access(proc_path(PROC_SELF, "ns/user").text, F_OK) < 0
		    ? errno != ENOENT
		    : !proc_shares(thread, "ns/user"))
		return 0;
	capabilities = proc_text_value(status.items, "CapEff:");
	if (!capabilities)
		return -ENODATA;
	rights->capabilities = strtoull(capabilities, NULL, 16);
	return 0;
}

void rights_cleanup(struct rights *rights)
{
	free(rights->groups.items);
}

static bool ids_equal(const id_array *a, const id_array *b)
{
	return a->count == b->count &&
	       (a->count == 0 || memcmp(a->items, b->items, a->count * sizeof(id_t)) == 0);
}

bool rights_equal(const struct rights *a, const struct rights *b)
{
	return memcmp(a->uids, b->uids, sizeof(a->uids)) == 0 &&
	       memcmp(a->gids, b->gids, sizeof(a->gids)) == 0 &&
	       ids_equal(&a->groups, &b->groups) && a->capabilities == b->capabilities;
}

/* Setting the groups takes a capability even if they stay as they are. */
static int set_groups(const id_array *groups)
{
	AUTO(array) id_array ours = { 0 };
	int count;

	if (array_reserve(&ours, groups->count + 1) < 0)
		return -ENOMEM;
	count = getgroups((int)groups->count + 1, ours.items);
	ours.count = MAX(count, 0);
	if (count >= 0 && ids_equal(&ours, groups))
		return 0;
	return checked((int)syscall(SYS_ID(setgroups), groups->count, groups->items));
}

/* Puts those of `wanted` that are permitted into effect, and gives up the rest. */
static int keep_capabilities(uint64_t wanted)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (syscall(SYS_capget, &header, words) < 0)
		return negative_errno();
	for (size_t i = 0; i < COUNT_OF(words); i++, wanted >>= 32)
		words[i].effective = words[i].permitted &= (uint32_t)wanted;
	return checked((int)syscall(SYS_capset, &header, words));
}

/* setfsuid() and setfsgid() report no failure, only the id that was in force before it. */
static int set_ids(long call, long filesystem_call, const id_t ids[ID_KINDS])
{
	int r = checked((int)syscall(call, ids[ID_REAL], ids[ID_EFFECTIVE], ids[ID_SAVED]));

	/* Leaving root takes the capabilities out of effect, and the next step may need one. */
	if (r == 0 && call == SYS_ID(setresuid))
		r = keep_capabilities(UINT64_MAX);
	if (r < 0)
		return r;
	syscall(filesystem_call, ids[ID_FILESYSTEM]);
	return (id_t)syscall(filesystem_call, ids[ID_FILESYSTEM]) == ids[ID_FILESYSTEM] ? 0
											: -EPERM;
}

/* Uses raw system calls, since the C library's wrappers would change every thread. */
static int become(const struct rights *rights)
{
	/* Whoever has these rights could otherwise trace this thread, and so reach the others. */
	int r = checked(prctl(PR_SET_DUMPABLE, 0));

	prctl(PR_SET_KEEPCAPS, 1);
	if (r == 0)
		r = set_groups(&rights->groups);
	if (r == 0)
		r = set_ids(SYS_ID(setresgid), SYS_ID(setfsgid), rights->gids);
	if (r == 0)
		r = set_ids(SYS_ID(setresuid), SYS_ID(setfsuid), rights->uids);
	return r < 0 ? r : keep_capabilities(rights->capabilities);
}

static void *errand_run(void *context)
{
	struct errand *errand = context;

	errand->result = become(errand->rights);
	if (errand->result == 0)
		errand->result = errand->run(errand->context);
	return NULL;
}

int rights_run(const struct rights *rights, int (*run)(void *), void *context)
{
	struct errand errand = { .rights = rights, .run = run, .context = context };
	pthread_t thread;
	int r = thread_start(&thread, errand_run, &errand);

	if (r < 0)
		return r;
	pthread_join(thread, NULL);
	return errand.result;
}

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
