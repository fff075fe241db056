/* The root folder, and the table that hands each request to the kind of node that it is for. */
#include <signal.h>
#include <string.h>

#include "image/manifest.h"
#include "mount/out/out.h"

#define BLOCK_SHOWN 4096

struct stat server_attributes(const struct server *server, ino_t ino, mode_t mode)
{
	struct timespec time = { server->started };

	return (struct stat){
		.st_ino = ino,
		.st_mode = mode,
		.st_nlink = S_ISDIR(mode) ? 2 : 1,
		.st_uid = server->uid,
		.st_gid = server->gid,
		.st_atim = time,
		.st_mtim = time,
		.st_ctim = time,
	};
}

/*
 * A request from one of our own threads could wait for the very lock that the thread holds. The
 * root's attributes are never cached, so every path into the mount asks for them and ends here.
 */
static bool refused_as_own(fuse_req_t req)
{
	if (tgkill(getpid(), fuse_req_ctx(req)->pid, 0) < 0)
		return false;
	reply_status(req, -EOWNMOUNT);
	return true;
}

static void on_init(void *userdata, struct fuse_conn_info *connection)
{
	/* The kernel then clears set-id bits and truncates on open itself, with setattr. */
	connection->want &= ~(FUSE_CAP_HANDLE_KILLPRIV | FUSE_CAP_ATOMIC_O_TRUNC);
}

static void on_lookup(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	struct server *server = server_of(req);

	if (refused_as_own(req))
		return;
	if (kind_of(parent) == KIND_OUT)
		out_lookup(req, parent, name);
	else if (strcmp(name, server->options->name) == 0)
		archive_lookup(req);
	else if (strcmp(name, STATUS_NAME) == 0)
		fuse_reply_entry(req, &(struct fuse_entry_param){
					      KIND_STATUS, .attr = status_attributes(server) });
	else if (strcmp(name, OUT_NAME) == 0 && server->out)
		out_lookup_top(req);
	else
		reply_status(req, -ENOENT);
}

static void on_forget(fuse_req_t req, fuse_ino_t id, uint64_t count)
{
	if (kind_of(id) == KIND_ARCHIVE)
		archive_forget(server_of(req), id, count);
	else if (kind_of(id) == KIND_OUT)
		out_tree_forget(server_of(req)->out, id, count);
	fuse_reply_none(req);
}

static void on_getattr(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	struct server *server = server_of(req);
	struct stat st = kind_of(id) == KIND_ROOT
				 ? server_attributes(server, INO_ROOT, S_IFDIR | 0555)
				 : status_attributes(server);

	if (refused_as_own(req))
		return;
	if (kind_of(id) == KIND_ARCHIVE)
		archive_getattr(req, id);
	else if (kind_of(id) == KIND_OUT)
		out_getattr(req, id);
	else
		fuse_reply_attr(req, &st, 0);
}

static void on_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	if (refused_as_own(req))
		return;
	if (kind_of(id) == KIND_OUT)
		out_open(req, id, file);
	else if ((file->flags & O_ACCMODE) != O_RDONLY)
		reply_status(req, -EROFS);
	else if (kind_of(id) == KIND_ARCHIVE)
		archive_open_node(req, id, file);
	else
		status_open(req, file);
}

static void on_read(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
		    struct fuse_file_info *file)
{
	if (kind_of(id) == KIND_ARCHIVE)
		archive_read(req, id, size, offset);
	else if (kind_of(id) == KIND_OUT)
		out_read(req, size, offset, file);
	else
		status_read(req, size, offset, file);
}

static void on_release(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	if (kind_of(id) == KIND_ARCHIVE)
		archive_close(server_of(req), id);
	else if (kind_of(id) == KIND_OUT)
		out_close(server_of(req), id, file);
	else if (kind_of(id) == KIND_STATUS)
		status_close(server_of(req), file->fh);
	reply_status(req, 0);
}

static void on_opendir(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	if (kind_of(id) == KIND_OUT)
		out_open(req, id, file);
	else
		fuse_reply_open(req, file);
}

static void list_root(fuse_req_t req, size_t size, off_t offset)
{
	const struct server *server = server_of(req);
	const struct {
		const char *name;
		struct stat st;
	} names[] = {
		{ ".", { .st_ino = INO_ROOT, .st_mode = S_IFDIR } },
		{ "..", { .st_ino = INO_ROOT, .st_mode = S_IFDIR } },
		{ server->options->name, { .st_ino = INO_ARCHIVE, .st_mode = S_IFREG } },
		{ STATUS_NAME, { .st_ino = INO_STATUS, .st_mode = S_IFREG } },
		{ OUT_NAME, { .st_ino = INO_OUT, .st_mode = S_IFDIR } },
	};
	char buffer[KIB];
	size_t used = 0;

	size = MIN(size, sizeof(buffer));
	for (size_t i = offset; i < COUNT_OF(names) - !server->out; i++) {
		size_t needed = fuse_add_direntry(req, buffer + used, size - used, names[i].name,
						  &names[i].st, (off_t)i + 1);

		if (needed > size - used)
			break;
		used += needed;
	}
	fuse_reply_buf(req, buffer, used);
}

static void on_readdir(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
		       struct fuse_file_info *file)
{
	if (kind_of(id) == KIND_OUT)
		out_readdir(req, size, offset, file);
	else
		list_root(req, size, offset);
}

static void on_statfs(fuse_req_t req, fuse_ino_t id)
{
	struct statvfs nothing = { .f_bsize = BLOCK_SHOWN,
				   .f_frsize = BLOCK_SHOWN,
				   .f_namemax = NAME_MAX };

	if (kind_of(id) == KIND_OUT)
		out_statfs(req, id);
	else
		fuse_reply_statfs(req, &nothing);
}

static void on_lseek(fuse_req_t req, fuse_ino_t id, off_t offset, int whence,
		     struct fuse_file_info *file)
{
	if (kind_of(id) == KIND_ARCHIVE)
		archive_seek(req, id, offset, whence);
	else if (kind_of(id) == KIND_OUT)
		out_seek(req, offset, whence, file);
	else
		reply_status(req, -EINVAL);
}

static void on_ioctl(fuse_req_t req, fuse_ino_t id, unsigned command, void *argument,
		     struct fuse_file_info *file, unsigned flags, const void *in, size_t in_size,
		     size_t out_size)
{
	if (kind_of(id) == KIND_ARCHIVE && command == MANIFEST_IOCTL)
		archive_slices(req, id, in, MIN(in_size, out_size));
	else
		reply_status(req, -ENOTTY);
}

/* Only files in out/ can be open for writing. ENOSYS would turn the call off for good. */
static void on_copy_file_range(fuse_req_t req, fuse_ino_t from_id, off_t offset,
			       struct fuse_file_info *from, fuse_ino_t to_id, off_t to_offset,
			       struct fuse_file_info *to, size_t size, int flags)
{
	if (kind_of(to_id) == KIND_OUT && kind_of(from_id) == KIND_ARCHIVE)
		archive_copy(req, from_id, offset, (int)to->fh, to_offset, size);
	else if (kind_of(to_id) == KIND_OUT && kind_of(from_id) == KIND_OUT)
		out_copy(req, from, offset, to, to_offset, size);
	else
		reply_status(req, -EOPNOTSUPP);
}

const struct fuse_lowlevel_ops server_operations = {
	.init = on_init,
	.lookup = on_lookup,
	.forget = on_forget,
	.getattr = on_getattr,
	.open = on_open,
	.read = on_read,
	.release = on_release,
	.opendir = on_opendir,
	.readdir = on_readdir,
	.releasedir = on_release,
	.statfs = on_statfs,
	.lseek = on_lseek,
	.ioctl = on_ioctl,
	.copy_file_range = on_copy_file_range,

	.setattr = out_setattr,
	.readlink = out_readlink,
	.mknod = out_mknod,
	.mkdir = out_mkdir,
	.symlink = out_symlink,
	.link = out_link,
	.create = out_create,
	.unlink = out_unlink,
	.rmdir = out_rmdir,
	.rename = out_rename,
	.write = out_write,
	.fallocate = out_fallocate,
	.fsync = out_fsync,
	.fsyncdir = out_fsync,
};
