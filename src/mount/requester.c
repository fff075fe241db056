/* The process that a request is from: its rights, what it can see, and whether it still waits. */
#include <fcntl.h>
#include <signal.h>

#include "base/proc.h"
#include "image/access.h"
#include "mount/server.h"

/* Returns 1 or 0, or a negative errno if the requester's groups cannot be found out. */
static int is_in_group(fuse_req_t req, gid_t group)
{
	AUTO_FREE gid_t *groups = NULL;
	int room, count;

	if (fuse_req_ctx(req)->gid == group)
		return 1;
	room = fuse_req_getgroups(req, 0, NULL);
	if (room <= 0)
		return room;
	groups = calloc(room, sizeof(*groups));
	count = groups ? fuse_req_getgroups(req, room, groups) : -ENOMEM;
	for (int i = 0; i < MIN(count, room); i++)
		if (groups[i] == group)
			return 1;
	return MIN(count, 0);
}

static bool has_all(mode_t bits, int rights)
{
	return (bits & rights) == (mode_t)rights;
}

bool requester_is_granted(fuse_req_t req, const struct stat *st, int rights)
{
	bool as_group = has_all(st->st_mode >> 3, rights), as_other = has_all(st->st_mode, rights);
	uid_t uid = fuse_req_ctx(req)->uid;
	int r;

	if (uid == 0)
		return !(rights & X_OK) || S_ISDIR(st->st_mode) || mode_is_executable(st->st_mode);
	if (uid == st->st_uid)
		return has_all(st->st_mode >> 6, rights);
	if (as_group == as_other)
		return as_other;
	r = is_in_group(req, st->st_gid);
	return r >= 0 && (r > 0 ? as_group : as_other);
}

/* Whether the requester may search every folder down to this one. An ACL must deny nobody. */
static bool may_pass(fuse_req_t req, const char *folder)
{
	AUTO_FREE char *above = path_folder(folder);
	struct stat st;
	struct access_target target = access_target_of(folder, &st);

	return above && stat(folder, &st) == 0 && requester_is_granted(req, &st, X_OK) &&
	       (fuse_req_ctx(req)->uid == st.st_uid || !access_acl_denies(&target, S_IXOTH)) &&
	       (strcmp(folder, "/") == 0 || may_pass(req, above));
}

/*
 * A container or a chroot may have the mount and not the folder. One that we may not see into is
 * trusted to have it.
 */
bool requester_can_reach(fuse_req_t req, const char *folder)
{
	AUTO_CLOSE int root =
		open(proc_path(fuse_req_ctx(req)->pid, "root").text, O_PATH | O_CLOEXEC);
	AUTO_CLOSE int fd = path_open(AT_FDCWD, folder, O_PATH | O_DIRECTORY);

	return (requester_is_trusted(req) || may_pass(req, folder)) &&
	       (root < 0 || fd < 0 || path_leads_to(root, folder + 1, fd));
}

/* Giving up for a signal that is not fatal would fail open() with EINTR, which nobody expects. */
static bool still_waits(void *req, uint64_t offset, uint64_t end)
{
	AUTO_FREE char *pending = NULL;

	if (fuse_session_exited(server_of(req)->session))
		return false;
	if (!fuse_req_interrupted(req))
		return true;
	/* A fatal signal shows as a pending SIGKILL. What cannot be read is taken for the worst. */
	pending = proc_status_field(fuse_req_ctx(req)->pid, "SigPnd");
	return pending && !(strtoull(pending, NULL, 16) & 1U << (SIGKILL - 1));
}

struct copy_options requester_snapshot_options(fuse_req_t req, bool keeps_holes)
{
	return (struct copy_options){
		.reflink = REFLINK_AUTO,
		.keeps_holes = keeps_holes,
		.proceed = still_waits,
		.context = req,
	};
}
