/* Making and removing the folders in which snapshots have their names. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/xattr.h>

#include "base/io.h"
#include "image/access.h"
#include "mount/live/snapshot.h"

/* The name that a new snapshot has in the outer folder, until it is renamed into the inner one. */
#define INCOMING "incoming"
/* The place is often a source's repository, where a snapshot would be committed. */
#define GITIGNORE ".gitignore"
/* How deep a removal follows folders that someone else has made in a snapshot folder. */
#define DEPTH_MAX 32
/* Another mount's sweep can take a folder between its making and its locking. */
#define TRIES_MAX 3

static int open_folder(int parent, const char *name)
{
	return path_open(parent, name, O_RDONLY | O_DIRECTORY);
}

/* A mount point answers with EBUSY, and so is not entered. */
static int remove_name(int folder, const char *name, void *depth)
{
	AUTO_CLOSE int below = -1;

	if (unlinkat(folder, name, 0) == 0 || unlinkat(folder, name, AT_REMOVEDIR) == 0 ||
	    errno != ENOTEMPTY || *(int *)depth == DEPTH_MAX)
		return 0;
	below = open_folder(folder, name);
	folder_each_name(below, remove_name, &(int){ *(int *)depth + 1 });
	unlinkat(folder, name, AT_REMOVEDIR);
	return 0;
}

static void remove_whole(int place, const char *name, int outer)
{
	folder_each_name(outer, remove_name, &(int){ 0 });
	unlinkat(place, name, AT_REMOVEDIR);
}

/* Opens and locks an outer folder, if it is ours: anyone who may write in `place` can make one. */
static int claim(int place, const char *name)
{
	AUTO_CLOSE int fd = open_folder(place, name);
	struct stat st;

	if (fd < 0)
		return fd;
	if (fstat(fd, &st) < 0 || st.st_uid != geteuid() || st.st_mode & (S_IRGRP | S_IROTH))
		return -EPERM;
	return flock(fd, LOCK_EX | LOCK_NB) < 0 ? negative_errno() : fd_take(&fd);
}

static int refuse_if_foreign(int outer, const char *name, void *context)
{
	return text_is_random(name) || strcmp(name, INCOMING) == 0 || strcmp(name, GITIGNORE) == 0
		       ? 0
		       : -EEXIST;
}

/* A name alone proves nothing: whoever owns the place can give it to any folder there. */
static int remove_if_abandoned(int place, const char *name, void *context)
{
	AUTO_CLOSE int outer = is_snapshot_folder(name) ? claim(place, name) : -1;

	if (outer >= 0 && folder_each_name(outer, refuse_if_foreign, NULL) == 0)
		remove_whole(place, name, outer);
	return 0;
}

void snapshot_folder_sweep(const char *place)
{
	AUTO_CLOSE int fd = open_folder(AT_FDCWD, place);

	if (fd >= 0)
		folder_each_name(fd, remove_if_abandoned, NULL);
}

void snapshot_folder_free(struct snapshot_folder *folder)
{
	if (!folder)
		return;
	if (folder->outer >= 0)
		remove_whole(folder->place, folder->name, folder->outer);
	fd_cleanup(&folder->inner);
	fd_cleanup(&folder->outer);
	fd_cleanup(&folder->place);
	free(folder->path);
	free(folder);
}

static bool drop_acl(int fd, const char *which)
{
	return fremovexattr(fd, which) == 0 || errno == ENODATA || errno == EOPNOTSUPP;
}

/* The place's default ACL would otherwise let others in, and reach the snapshot too. */
static int make_outer(struct snapshot_folder *folder, bool admits_others)
{
	if (text_put_random(stpcpy(folder->name, SNAPSHOT_PREFIX)) < 0 ||
	    mkdirat(folder->place, folder->name, S_IRWXU) < 0)
		return negative_errno();
	folder->outer = claim(folder->place, folder->name);
	if (folder->outer < 0)
		return folder->outer;
	if (!drop_acl(folder->outer, ACL_DEFAULT_NAME) || !drop_acl(folder->outer, ACL_NAME))
		return negative_errno();
	return checked(fchmod(folder->outer, admits_others ? 0711 : 0700));
}

static int make(const char *place, bool admits_others, struct snapshot_folder **result)
{
	AUTO(snapshot_folder) struct snapshot_folder *folder = malloc(sizeof(*folder));
	AUTO_CLOSE int ignore = -1;
	AUTO_FREE char *outer = NULL;
	char secret[RANDOM_DIGITS + 1];
	int r;

	if (!folder)
		return -ENOMEM;
	*folder = (struct snapshot_folder){ .outer = -1, .inner = -1 };
	folder->place = path_open(AT_FDCWD, place, O_PATH | O_DIRECTORY);
	r = folder->place < 0 ? folder->place : make_outer(folder, admits_others);
	if (r < 0)
		return r;
	if (text_put_random(secret) < 0 || mkdirat(folder->outer, secret, 0755) < 0)
		return negative_errno();
	folder->inner = open_folder(folder->outer, secret);
	outer = path_join(place, folder->name);
	folder->path = outer ? path_join(outer, secret) : NULL;
	if (!folder->path || folder->inner < 0)
		return folder->path ? folder->inner : -ENOMEM;
	/* The snapshot is as good without this file, so a failure is let pass. */
	ignore = openat(folder->outer, GITIGNORE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	io_write(ignore, "*\n", 2);
	*result = TAKE(folder);
	return 0;
}

int snapshot_folder_new(const char *place, bool admits_others, struct snapshot_folder **result,
			struct error *err)
{
	int r, tries = 0;

	do {
		r = make(place, admits_others, result);
	} while ((r == -ENOENT || r == -EWOULDBLOCK) && ++tries < TRIES_MAX);
	return r < 0 ? error_cause(err, r, "%s: cannot make a folder for snapshots there", place)
		     : 0;
}

int snapshot_folder_put(const struct snapshot_folder *folder, int fd, const char *name)
{
	int r = checked(linkat(AT_FDCWD, path_of_fd(fd, NULL).text, folder->outer, INCOMING,
			       AT_SYMLINK_FOLLOW));

	if (r == 0)
		r = checked(renameat(folder->outer, INCOMING, folder->inner, name));
	if (r < 0)
		unlinkat(folder->outer, INCOMING, 0);
	return r;
}
