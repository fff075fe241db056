/* Hands each request to the kind of node that it is for, or answers for a kind that has no handler.
 */
#include <fcntl.h>
#include <signal.h>

#include "mount/requester.h"
#include "mount/server.h"

#define BLOCK_SHOWN 4096

const struct node_operations *operations_of(const struct server *server, fuse_ino_t id)
{
	static const struct node_operations *const kinds[KIND_COUNT] = {
		[KIND_ARCHIVE] = &archive_operations,
		[KIND_FOLDER] = &folder_operations,
		[KIND_STATUS] = &status_operations,
		[KIND_OUT] = &out_operations,
		[KIND_LINK] = &link_operations,
		[KIND_SNAPSHOT_LINK] = &snapshot_link_operations,
	};

	return id == FUSE_ROOT_ID && server->options->live.each ? &fleet_operations
								: kinds[kind_of(id)];
}

static const struct node_operations *operations_for(fuse_req_t req, fuse_ino_t id)
{
	return operations_of(server_of(req), id);
}

/*
 * Calls the handler `name` of `node`'s kind with `req` and the further arguments. `otherwise` is
 * the answer without one: never ENOSYS, which would turn the request off for the whole mount.
 */
#define DISPATCH(req, node, name, otherwise, ...)                                                  \
	(operations_for(req, node)->requests.name                                                  \
		 ? operations_for(req, node)->requests.name(req, __VA_ARGS__)                      \
		 : reply_status(req, otherwise))

/*
 * A request from one of our own threads could wait for the very lock that the thread holds. The
 * root's attributes and names are never cached, so every path into the mount ends here.
 */
static bool is_our_own(fuse_req_t req)
{
	return tgkill(getpid(), fuse_req_ctx(req)->pid, 0) == 0;
}

static void on_init(void *userdata, struct fuse_conn_info *connection)
{
	/* The kernel then clears set-id bits and truncates on open itself, with setattr. */
	connection->want &= ~(FUSE_CAP_HANDLE_KILLPRIV | FUSE_CAP_ATOMIC_O_TRUNC);
	/* Reading a link is what brings the snapshot up to date. */
	connection->want &= ~FUSE_CAP_CACHE_SYMLINKS;
}

static void on_lookup(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	if (is_our_own(req))
		reply_status(req, -EOWNMOUNT);
	else
		DISPATCH(req, parent, lookup, -ENOTDIR, parent, name);
}

static void on_forget(fuse_req_t req, fuse_ino_t id, uint64_t count)
{
	if (operations_for(req, id)->forget)
		operations_for(req, id)->forget(server_of(req), id, count);
	fuse_reply_none(req);
}

static void on_getattr(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	struct stat st;
	int r = is_our_own(req) ? -EOWNMOUNT
				: operations_for(req, id)->stat(server_of(req), id, &st);

	if (r < 0)
		reply_status(req, r);
	else
		fuse_reply_attr(req, &st, operations_for(req, id)->stat_timeout);
}

static int check_access(fuse_req_t req, fuse_ino_t id, int rights)
{
	struct stat st;
	int r = operations_for(req, id)->stat(server_of(req), id, &st);

	return r < 0 || requester_is_granted(req, &st, rights) ? r : -EACCES;
}

/* The kernel sends this only where it does not check modes itself. */
static void on_access(fuse_req_t req, fuse_ino_t id, int rights)
{
	reply_status(req, check_access(req, id, rights));
}

/* A mount that someone else made may lack default_permissions, and then no mode binds the kernel.
 */
static int check_open(fuse_req_t req, fuse_ino_t id, const struct fuse_file_info *file)
{
	int mode = file->flags & O_ACCMODE;

	if (is_our_own(req))
		return -EOWNMOUNT;
	if (mode != O_RDONLY && !operations_for(req, id)->requests.write)
		return -EROFS;
	if (!mount_is_descriptor(server_of(req)->options->mountpoint))
		return 0;
	return check_access(req, id, (mode != O_WRONLY ? R_OK : 0) | (mode != O_RDONLY ? W_OK : 0));
}

static void on_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	int r = check_open(req, id, file);

	if (r < 0)
		reply_status(req, r);
	else
		DISPATCH(req, id, open, -EISDIR, id, file);
}

static void on_statfs(fuse_req_t req, fuse_ino_t id)
{
	struct statvfs nothing = { .f_bsize = BLOCK_SHOWN,
				   .f_frsize = BLOCK_SHOWN,
				   .f_namemax = NAME_MAX };

	if (operations_for(req, id)->requests.statfs)
		operations_for(req, id)->requests.statfs(req, id);
	else
		fuse_reply_statfs(req, &nothing);
}

static void on_opendir(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	DISPATCH(req, id, opendir, -ENOTDIR, id, file);
}

static void on_read(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
		    struct fuse_file_info *file)
{
	DISPATCH(req, id, read, -EISDIR, id, size, offset, file);
}

static void on_readdir(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
		       struct fuse_file_info *file)
{
	DISPATCH(req, id, readdir, -ENOTDIR, id, size, offset, file);
}

static void on_readlink(fuse_req_t req, fuse_ino_t id)
{
	DISPATCH(req, id, readlink, -EINVAL, id);
}

static void on_release(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	DISPATCH(req, id, release, 0, id, file);
}

static void on_fsync(fuse_req_t req, fuse_ino_t id, int data_only, struct fuse_file_info *file)
{
	DISPATCH(req, id, fsync, 0, id, data_only, file);
}

static void on_lseek(fuse_req_t req, fuse_ino_t id, off_t offset, int whence,
		     struct fuse_file_info *file)
{
	DISPATCH(req, id, lseek, -EINVAL, id, offset, whence, file);
}

static void on_ioctl(fuse_req_t req, fuse_ino_t id, unsigned command, void *argument,
		     struct fuse_file_info *file, unsigned flags, const void *in, size_t in_size,
		     size_t out_size)
{
	DISPATCH(req, id, ioctl, -ENOTTY, id, command, argument, file, flags, in, in_size,
		 out_size);
}

static void on_copy_file_range(fuse_req_t req, fuse_ino_t id, off_t offset,
			       struct fuse_file_info *file, fuse_ino_t to_id, off_t to_offset,
			       struct fuse_file_info *to, size_t size, int flags)
{
	DISPATCH(req, id, copy_file_range, -EOPNOTSUPP, id, offset, file, to_id, to_offset, to,
		 size, flags);
}

static void on_write(fuse_req_t req, fuse_ino_t id, const char *bytes, size_t size, off_t offset,
		     struct fuse_file_info *file)
{
	DISPATCH(req, id, write, -EROFS, id, bytes, size, offset, file);
}

static void on_fallocate(fuse_req_t req, fuse_ino_t id, int mode, off_t offset, off_t size,
			 struct fuse_file_info *file)
{
	DISPATCH(req, id, fallocate, -EROFS, id, mode, offset, size, file);
}

static void on_setattr(fuse_req_t req, fuse_ino_t id, struct stat *st, int which,
		       struct fuse_file_info *file)
{
	DISPATCH(req, id, setattr, -EROFS, id, st, which, file);
}

static void on_create(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode,
		      struct fuse_file_info *file)
{
	DISPATCH(req, parent, create, -EROFS, parent, name, mode, file);
}

static void on_mknod(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode, dev_t rdev)
{
	DISPATCH(req, parent, mknod, -EROFS, parent, name, mode, rdev);
}

static void on_mkdir(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode)
{
	DISPATCH(req, parent, mkdir, -EROFS, parent, name, mode);
}

static void on_symlink(fuse_req_t req, const char *target, fuse_ino_t parent, const char *name)
{
	DISPATCH(req, parent, symlink, -EROFS, target, parent, name);
}

static void on_link(fuse_req_t req, fuse_ino_t id, fuse_ino_t parent, const char *name)
{
	DISPATCH(req, parent, link, -EROFS, id, parent, name);
}

static void on_unlink(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	DISPATCH(req, parent, unlink, -EROFS, parent, name);
}

static void on_rmdir(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	DISPATCH(req, parent, rmdir, -EROFS, parent, name);
}

static void on_rename(fuse_req_t req, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
		      const char *new_name, unsigned flags)
{
	DISPATCH(req, parent, rename, -EROFS, parent, name, new_parent, new_name, flags);
}

const struct fuse_lowlevel_ops server_requests = {
	.init = on_init,
	.lookup = on_lookup,
	.forget = on_forget,
	.getattr = on_getattr,
	.access = on_access,
	.open = on_open,
	.statfs = on_statfs,
	.opendir = on_opendir,
	.read = on_read,
	.readdir = on_readdir,
	.readlink = on_readlink,
	.release = on_release,
	.releasedir = on_release,
	.fsync = on_fsync,
	.fsyncdir = on_fsync,
	.lseek = on_lseek,
	.ioctl = on_ioctl,
	.copy_file_range = on_copy_file_range,
	.write = on_write,
	.fallocate = on_fallocate,
	.setattr = on_setattr,
	.create = on_create,
	.mknod = on_mknod,
	.mkdir = on_mkdir,
	.symlink = on_symlink,
	.link = on_link,
	.unlink = on_unlink,
	.rmdir = on_rmdir,
	.rename = on_rename,
};
