/* Hands each request to the kind of node that it is for, or answers if that has no handler. */
#include <fcntl.h>
#include <signal.h>

#include "mount/server.h"

#define BLOCK_SHOWN 4096

static const struct node_operations *operations_for(fuse_req_t req, fuse_ino_t id)
{
	static const struct node_operations *const kinds[KIND_COUNT] = {
		[KIND_ARCHIVE] = &archive_operations,
		[KIND_FOLDER] = &folder_operations,
		[KIND_STATUS] = &status_operations,
		[KIND_OUT] = &out_operations,
		[KIND_LINK] = &link_operations,
		[KIND_SNAPSHOT_LINK] = &snapshot_link_operations,
		[KIND_HOST_HALF] = &archive_operations,
		[KIND_COMMON_HALF] = &archive_operations,
	};

	return id == FUSE_ROOT_ID && server_of(req)->options->live.each ? &fleet_operations
									: kinds[kind_of(id)];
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

/* Answers a lookup with one of the mount's own nodes. */
static void reply_entry(fuse_req_t req, fuse_ino_t id)
{
	struct server *server = server_of(req);
	const struct node_operations *operations = operations_for(req, id);
	struct fuse_entry_param entry = {
		.ino = id,
		.attr_timeout = operations->stat_timeout,
		.entry_timeout = operations->name_timeout,
	};
	int r = operations->enter ? operations->enter(server, &entry.ino) : 0;
	bool is_counted = operations->enter && r >= 0;

	if (r >= 0)
		r = operations->stat(server, entry.ino, &entry.attr);
	if (r < 0)
		reply_status(req, r);
	else
		r = fuse_reply_entry(req, &entry);
	if (r < 0 && is_counted)
		operations->forget(server, entry.ino, 1);
}

static int check_access(fuse_req_t req, fuse_ino_t id, int rights)
{
	struct stat st;
	int r = operations_for(req, id)->stat(server_of(req), id, &st);

	return r < 0 || requester_is_granted(req, &st, rights) ? r : -EACCES;
}

/* A mount that another made may lack default_permissions, and the kernel then ignores modes. */
static int check_unchecked(fuse_req_t req, fuse_ino_t id, int rights)
{
	return mount_is_descriptor(server_of(req)->options->mountpoint)
		       ? check_access(req, id, rights)
		       : 0;
}

static void on_lookup(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	const struct node_operations *operations = operations_for(req, parent);
	fuse_ino_t child = 0;
	int r;

	if (is_our_own(req))
		reply_status(req, -EOWNMOUNT);
	else if (!operations->find)
		DISPATCH(req, parent, lookup, -ENOTDIR, parent, name);
	else if ((r = check_unchecked(req, parent, X_OK)
			      ?: operations->find(server_of(req), parent, name, &child)) < 0)
		reply_status(req, r);
	else
		reply_entry(req, child);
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

/* The kernel sends this only where it does not check modes itself. */
static void on_access(fuse_req_t req, fuse_ino_t id, int rights)
{
	reply_status(req, check_access(req, id, rights));
}

static void on_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	int mode = file->flags & O_ACCMODE, r = 0;

	if (is_our_own(req))
		r = -EOWNMOUNT;
	else if (mode != O_RDONLY && !operations_for(req, id)->requests.write)
		r = -EROFS;
	else
		r = check_unchecked(req, id,
				    (mode != O_WRONLY ? R_OK : 0) | (mode != O_RDONLY ? W_OK : 0));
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

/* Defines on_NAME(), which takes `req`, `id` and the further parameters, and only dispatches. */
#define FORWARD(name, otherwise, arguments, ...)                                                   \
	static void on_##name(fuse_req_t req, fuse_ino_t id, __VA_ARGS__)                          \
	{                                                                                          \
		DISPATCH(req, id, name, otherwise, id, UNPACK arguments);                          \
	}
#define UNPACK(...) __VA_ARGS__

FORWARD(opendir, -ENOTDIR, (file), struct fuse_file_info *file)
FORWARD(read, -EISDIR, (size, at, file), size_t size, off_t at, struct fuse_file_info *file)
FORWARD(readdir, -ENOTDIR, (size, at, file), size_t size, off_t at, struct fuse_file_info *file)
FORWARD(release, 0, (file), struct fuse_file_info *file)
FORWARD(fsync, 0, (data_only, file), int data_only, struct fuse_file_info *file)
FORWARD(lseek, -EINVAL, (at, whence, file), off_t at, int whence, struct fuse_file_info *file)
FORWARD(ioctl, -ENOTTY, (command, argument, file, flags, in, in_size, out_size), unsigned command,
	void *argument, struct fuse_file_info *file, unsigned flags, const void *in, size_t in_size,
	size_t out_size)
FORWARD(copy_file_range, -EOPNOTSUPP, (at, file, to_id, to_at, to, size, flags), off_t at,
	struct fuse_file_info *file, fuse_ino_t to_id, off_t to_at, struct fuse_file_info *to,
	size_t size, int flags)

static void on_readlink(fuse_req_t req, fuse_ino_t id)
{
	DISPATCH(req, id, readlink, -EINVAL, id);
}

struct fuse_lowlevel_ops requests_table(void)
{
	const struct fuse_lowlevel_ops *out = &out_operations.requests;

	return (struct fuse_lowlevel_ops){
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
		/* on_open() lets only the files in out/ be opened for writing. */
		.write = out->write,
		.fallocate = out->fallocate,
		/* The handlers of out/ answer EROFS for a node that is not in it. */
		.setattr = out->setattr,
		.create = out->create,
		.mknod = out->mknod,
		.mkdir = out->mkdir,
		.symlink = out->symlink,
		.link = out->link,
		.unlink = out->unlink,
		.rmdir = out->rmdir,
		.rename = out->rename,
	};
}
