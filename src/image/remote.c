#include "image/remote.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/mounts.h"
#include "base/path.h"
#include "base/threads.h"
#include "image/resolve.h"

/* A look at a file that may be on a vcpio mount. It may run with the rights of the sudo user. */
struct visit {
	const char *path;
	pid_t viewer;
	int fd;
	bool is_on_vcpio;
	uid_t owner; /* of the mount */
	struct stat st;
};

void remote_free(struct remote *remote)
{
	if (!remote)
		return;
	fd_cleanup(&remote->archive.fd);
	free(remote->path);
	free(remote);
}

const char *remote_obstacle(struct remote *remote)
{
	LOCKED(&remote->lock);

	return remote->obstacle;
}

static int identify(struct visit *visit)
{
	struct statfs fs;
	struct mount_info mount;
	struct statx st;
	dev_t dev;
	int r;

	if (fstatfs(visit->fd, &fs) == 0 && fs.f_type != FUSE_SUPER_MAGIC)
		return 0;
	if (statx(visit->fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &st) < 0)
		return negative_errno();
	dev = makedev(st.stx_dev_major, st.stx_dev_minor);
	r = mounts_find_device(0, dev, &mount);
	/* Taken for an ordinary file, a mounted archive would not guard its sources from cp. */
	if (r < 0 && r != -ENOENT && r != -EACCES && r != -EPERM)
		return r;
	if (r < 0 && visit->viewer != 0)
		r = mounts_find_device(visit->viewer, dev, &mount);
	if (r < 0 || strcmp(mount.type, MOUNT_TYPE) != 0)
		return 0;
	if (fstat(visit->fd, &visit->st) < 0)
		return negative_errno();
	visit->is_on_vcpio = S_ISREG(visit->st.st_mode);
	visit->owner = mount.fuse_owner;
	return 0;
}

static int open_and_identify(void *context)
{
	struct visit *visit = context;
	struct resolved room;
	const char *path = resolve_for_kernel(visit->path, &room);
	int r;

	visit->fd = open(path, O_PATH | O_CLOEXEC);
	r = visit->fd < 0 ? negative_errno() : identify(visit);
	fd_cleanup(&visit->fd);
	if (r < 0 || !visit->is_on_vcpio)
		return r;
	/* By name again, since the kernel retries that if a pinned generation goes stale. */
	visit->is_on_vcpio = false;
	visit->fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	return visit->fd < 0 ? negative_errno() : identify(visit);
}

struct question {
	int fd;
	unsigned long command;
	void *page;
};

static int ask(void *context)
{
	const struct question *question = context;

	return checked(TEMP_FAILURE_RETRY(ioctl(question->fd, question->command, question->page)));
}

/* Returns a negative errno if the mount refuses; an obstacle is noted in any case. */
static int fetch(struct remote *remote, uint64_t offset)
{
	int r;

	remote->page.header = (struct manifest_header){ .magic = MANIFEST_MAGIC,
							.version = MANIFEST_VERSION,
							.offset = offset };
	r = user_run(remote->opener, ask,
		     &(struct question){ remote->archive.fd, MANIFEST_IOCTL, &remote->page });
	if (r < 0)
		remote->obstacle = "the mount does not tell this user where its sources are";
	else if (!manifest_is_valid(&remote->page, offset, remote->archive.stamp.size,
				    &remote->page_end))
		remote->obstacle =
			"the mount describes itself in a way that this vcpio does not know";
	return MIN(r, 0);
}

static int remote_walk(const struct image *image, struct slice_walk *walk)
{
	struct remote *remote = (struct remote *)image;
	int r = 0;
	LOCKED(&remote->lock);

	while (r == 0 && walk->offset < walk->end) {
		if (!remote->obstacle &&
		    (walk->offset < remote->page.header.offset || walk->offset >= remote->page_end))
			fetch(remote, walk->offset);
		r = remote->obstacle
			    ? slice_walk_offer(walk, (struct slice){ .kind = SLICE_FILE,
								     .offset = 0,
								     .size = image->size,
								     .source = remote->archive })
			    : manifest_walk(&remote->page, remote->opener, walk);
	}
	return r;
}

/* Ends a visit that has come to `r`, and closes or takes its descriptor. */
static int attach(struct visit *visit, int r, struct remote **result, struct error *err)
{
	const mode_t public = S_IRGRP | S_IROTH;
	AUTO(remote) struct remote *remote = NULL;
	AUTO_CLOSE int fd = visit->fd;
	struct manifest_header header = { 0 };

	*result = NULL;
	if (r < 0 || !visit->is_on_vcpio)
		return r;
	remote = calloc(1, sizeof(*remote));
	if (!remote)
		return error_memory(err);
	pthread_mutex_init(&remote->lock, NULL);
	remote->archive = (struct source_file){ .stamp = stamp_of(&visit->st),
						.fd = fd_take(&fd),
						.steady = true,
						.is_mounted = true };
	remote->archive.path = remote->path = strdup(visit->path);
	if (!remote->path)
		return error_memory(err);
	if (visit->owner != 0 && user_behind_sudo(&remote->sudo_user) &&
	    visit->owner == remote->sudo_user.uid)
		remote->opener = &remote->sudo_user;
	/* In a user namespace of its own, a mount can claim to be root's; its files cannot. */
	if (visit->st.st_uid != visit->owner ||
	    (visit->owner != 0 && visit->owner != geteuid() && !remote->opener))
		remote->obstacle = "the mount belongs to another user, so it is not trusted";
	else if (fetch(remote, 0) == -ENOTTY)
		return 0; /* status.json, or a file in out/ */
	if (!remote->obstacle)
		header = remote->page.header;
	remote->described = (struct image){ .size = visit->st.st_size,
					    .entries = header.entries,
					    .is_unaligned = header.flags & MANIFEST_UNALIGNED,
					    .misfit_blocks = header.flags & MANIFEST_MISFITS,
					    .walk = remote_walk };
	if (header.flags & MANIFEST_PRIVATE || (visit->st.st_mode & public) != public)
		remote->described.private_file = remote->path;
	remote->backed = backed_image_of(&remote->described, &remote->archive);
	remote->keeps_holes = header.flags & MANIFEST_SPARSE;
	*result = TAKE(remote);
	return 0;
}

int remote_explain_failure(const char *path, int code, struct error *err)
{
	AUTO_FREE char *folder = code == -EIO ? path_folder(path) : NULL;
	AUTO_FREE char *status = folder ? path_join(folder, STATUS_NAME) : NULL;

	if (status && access(status, F_OK) == 0)
		return error_set(err, code, "%s: %s; %s says why", path, strerror(-code), status);
	return error_cause(err, code, "%s", path);
}

int remote_open(const char *path, struct remote **result, struct error *err)
{
	struct visit visit = { .path = path, .fd = -1 };
	struct user user;
	int r = open_and_identify(&visit);

	/* Without allow_other, not even root may enter a user's mount. */
	if (r == -EACCES && user_behind_sudo(&user))
		r = user_run(&user, open_and_identify, &visit);
	return attach(&visit, r < 0 ? remote_explain_failure(path, r, err) : 0, result, err);
}

int remote_adopt(int fd, pid_t viewer, struct remote **result, struct error *err)
{
	struct visit visit = { .path = "the mounted archive",
			       .viewer = viewer,
			       .fd = fcntl(fd, F_DUPFD_CLOEXEC, 0) };
	int r = visit.fd < 0 ? negative_errno() : identify(&visit);

	return attach(&visit, r < 0 ? error_cause(err, r, "%s", visit.path) : 0, result, err);
}

/* An answer can only make a job refuse, so a mount that is not trusted is asked as well. */
int remote_find_roles(const struct remote *remote, struct file_roles *files, size_t count,
		      struct error *err)
{
	struct roles_page page = { 0 };
	struct question question = { remote->archive.fd, ROLES_IOCTL, &page };

	for (size_t step; count > 0; count -= step, files += step) {
		int r;

		page.count = step = MIN(count, COUNT_OF(page.files));
		memcpy(page.files, files, step * sizeof(*files));
		r = user_run(remote->opener, ask, &question);
		if (r < 0)
			return r == -ENOTTY ? 0
					    : error_cause(err, r, "%s: cannot ask for its sources",
							  remote->path);
		for (size_t i = 0; i < step; i++)
			files[i].roles |= page.files[i].roles;
	}
	return 0;
}
