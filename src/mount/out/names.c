/* Finding, making and removing names in out/. The kernel sends single names, and never "..". */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "mount/out/out.h"

/* The daemon acts with its own rights, so it acts for nobody else. */
int out_reach(fuse_req_t req, fuse_ino_t id)
{
	struct server *server = server_of(req);

	if (kind_of(id) != KIND_OUT)
		return -EROFS;
	return fuse_req_ctx(req)->uid == server->uid ? out_tree_reach(server->out, id) : -EACCES;
}

int out_describe(fuse_req_t req, struct out_name name, int folder, int fd,
		 struct fuse_entry_param *entry)
{
	struct out_tree *tree = server_of(req)->out;
	struct stat *st = &entry->attr;
	int r;

	*entry = (struct fuse_entry_param){ 0 };
	if (out_tree_hides(tree, folder, name.name))
		return -ENOENT;
	r = checked(fd >= 0 ? fstat(fd, st) : fstatat(folder, name.name, st, AT_SYMLINK_NOFOLLOW));
	if (r == 0)
		r = out_tree_remember(tree, name.parent, name.name, st, &entry->ino);
	st->st_ino = out_tree_ino(tree, st->st_dev, st->st_ino);
	return r;
}

/* `r` is how making the name went. */
static void reply_name(fuse_req_t req, fuse_ino_t parent, const char *name, int folder, int r)
{
	struct out_tree *tree = server_of(req)->out;
	struct fuse_entry_param entry;

	if (r >= 0)
		r = out_describe(req, (struct out_name){ .parent = parent, .name = name }, folder,
				 -1, &entry);
	if (r < 0)
		reply_status(req, r);
	else if (fuse_reply_entry(req, &entry) < 0)
		out_tree_forget(tree, entry.ino, 1);
}

void out_lookup(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	AUTO_CLOSE int folder = out_reach(req, parent);

	reply_name(req, parent, name, folder, folder);
}

void out_mknod(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode, dev_t rdev)
{
	AUTO_CLOSE int folder = out_reach(req, parent);

	reply_name(req, parent, name, folder,
		   folder < 0 ? folder : checked(mknodat(folder, name, mode, rdev)));
}

void out_mkdir(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode)
{
	AUTO_CLOSE int folder = out_reach(req, parent);

	reply_name(req, parent, name, folder,
		   folder < 0 ? folder : checked(mkdirat(folder, name, mode)));
}

void out_symlink(fuse_req_t req, const char *target, fuse_ino_t parent, const char *name)
{
	AUTO_CLOSE int folder = out_reach(req, parent);

	reply_name(req, parent, name, folder,
		   folder < 0 ? folder : checked(symlinkat(target, folder, name)));
}

void out_link(fuse_req_t req, fuse_ino_t id, fuse_ino_t parent, const char *name)
{
	AUTO_CLOSE int folder = out_reach(req, parent);
	AUTO_CLOSE int fd = kind_of(id) == KIND_OUT ? out_reach(req, id) : -EXDEV;
	int r = MIN(folder, fd);

	if (r >= 0)
		r = checked(linkat(AT_FDCWD, path_of_fd(fd, NULL).text, folder, name,
				   AT_SYMLINK_FOLLOW));
	reply_name(req, parent, name, folder, r);
}

void out_unlink(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	AUTO_CLOSE int folder = out_reach(req, parent);

	reply_status(req, folder < 0 ? folder : checked(unlinkat(folder, name, 0)));
}

void out_rmdir(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	AUTO_CLOSE int folder = out_reach(req, parent);
	struct stat st;
	int r = folder < 0 ? folder : checked(fstatat(folder, name, &st, AT_SYMLINK_NOFOLLOW));

	if (r == 0)
		r = checked(unlinkat(folder, name, AT_REMOVEDIR));
	if (r == 0)
		out_tree_removed(server_of(req)->out, &st);
	reply_status(req, r);
}

/* Where the mount itself is, a stat would be a request to this daemon. */
static bool stat_name(const struct out_tree *tree, int folder, const char *name, struct stat *st)
{
	return !out_tree_hides(tree, folder, name) &&
	       fstatat(folder, name, st, AT_SYMLINK_NOFOLLOW) == 0;
}

void out_rename(fuse_req_t req, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
		const char *new_name, unsigned flags)
{
	struct out_tree *tree = server_of(req)->out;
	AUTO_CLOSE int from = out_reach(req, parent);
	AUTO_CLOSE int to = out_reach(req, new_parent);
	struct stat source, target;
	int r = MIN(from, to);
	bool has_source = r >= 0 && stat_name(tree, from, name, &source);
	bool has_target = r >= 0 && stat_name(tree, to, new_name, &target);

	if (r >= 0)
		r = checked(renameat2(from, name, to, new_name, flags));
	if (r == 0 && has_target && flags & RENAME_EXCHANGE)
		out_tree_moved(tree, &target, (struct out_name){ .parent = parent, .name = name });
	else if (r == 0 && has_target && S_ISDIR(target.st_mode))
		out_tree_removed(tree, &target);
	if (r == 0 && has_source)
		out_tree_moved(tree, &source,
			       (struct out_name){ .parent = new_parent, .name = new_name });
	reply_status(req, r);
}
