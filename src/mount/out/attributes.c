/* What inodes in out/ are, and changing that. */
#include <fcntl.h>
#include <sys/stat.h>

#include "mount/out/out.h"

int out_stat(struct server *server, fuse_ino_t id, struct stat *st)
{
	AUTO_CLOSE int fd = out_tree_reach(server->out, id);
	int r = fd < 0 ? fd : checked(fstat(fd, st));

	if (r < 0)
		return r;
	st->st_ino = out_tree_ino(server->out, st->st_dev, st->st_ino);
	/* So that the kernel keeps others out, too. */
	if (id == KIND_OUT) {
		st->st_ino = INO_OUT;
		st->st_mode = S_IFDIR | S_IRWXU;
		st->st_uid = server->uid;
	}
	return 0;
}

static struct timespec time_to_set(struct timespec time, bool is_set, bool is_now)
{
	if (is_now || !is_set)
		time.tv_nsec = is_now ? UTIME_NOW : UTIME_OMIT;
	return time;
}

/* The name in /proc stands for the inode itself, even for a symlink. */
static int change(int fd, const struct stat *st, int which, const struct fuse_file_info *file)
{
	struct fd_path path = path_of_fd(fd, NULL);
	const struct timespec times[] = {
		time_to_set(st->st_atim, which & FUSE_SET_ATTR_ATIME,
			    which & FUSE_SET_ATTR_ATIME_NOW),
		time_to_set(st->st_mtim, which & FUSE_SET_ATTR_MTIME,
			    which & FUSE_SET_ATTR_MTIME_NOW),
	};
	int r = 0;

	if (which & (FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID))
		r = fchownat(fd, "", which & FUSE_SET_ATTR_UID ? st->st_uid : (uid_t)-1,
			     which & FUSE_SET_ATTR_GID ? st->st_gid : (gid_t)-1, AT_EMPTY_PATH);
	if (r == 0 && which & FUSE_SET_ATTR_MODE)
		r = chmod(path.text, st->st_mode & ALLPERMS);
	if (r == 0 && which & FUSE_SET_ATTR_SIZE)
		r = file ? ftruncate((int)file->fh, st->st_size) : truncate(path.text, st->st_size);
	if (r == 0 && which & (FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME))
		r = utimensat(AT_FDCWD, path.text, times, 0);
	return checked(r);
}

void out_setattr(fuse_req_t req, fuse_ino_t id, struct stat *st, int which,
		 struct fuse_file_info *file)
{
	AUTO_CLOSE int fd = out_reach(req, id);
	int r = fd < 0 ? fd : change(fd, st, which, file);
	struct stat now;

	if (r == 0)
		r = out_stat(server_of(req), id, &now);
	if (r < 0)
		reply_status(req, r);
	else
		fuse_reply_attr(req, &now, 0);
}

void out_readlink(fuse_req_t req, fuse_ino_t id)
{
	AUTO_CLOSE int fd = out_reach(req, id);
	char target[PATH_MAX + 1] = "";
	int r = fd < 0 ? fd : checked((int)readlinkat(fd, "", target, PATH_MAX));

	if (r < 0)
		reply_status(req, r);
	else
		fuse_reply_readlink(req, target);
}

void out_statfs(fuse_req_t req, fuse_ino_t id)
{
	AUTO_CLOSE int fd = out_reach(req, id);
	struct statvfs fs;
	int r = fd < 0 ? fd : checked(fstatvfs(fd, &fs));

	if (r < 0)
		reply_status(req, r);
	else
		fuse_reply_statfs(req, &fs);
}
