#include "mount/out/out.h"

static void out_forget(struct server *server, fuse_ino_t id, uint64_t count)
{
	out_tree_forget(server->out, id, count);
}

const struct node_operations out_operations = {
	.stat = out_stat,
	.forget = out_forget,
	.name_timeout = TIMEOUT_FOREVER, /* of out/ itself */
	.requests = {
		.lookup = out_lookup,
		.mknod = out_mknod,
		.mkdir = out_mkdir,
		.symlink = out_symlink,
		.link = out_link,
		.unlink = out_unlink,
		.rmdir = out_rmdir,
		.rename = out_rename,
		.setattr = out_setattr,
		.readlink = out_readlink,
		.statfs = out_statfs,
		.create = out_create,
		.open = out_open,
		.opendir = out_open,
		.release = out_release,
		.read = out_read,
		.readdir = out_readdir,
		.write = out_write,
		.fallocate = out_fallocate,
		.fsync = out_fsync,
		.lseek = out_seek,
		.copy_file_range = out_copy,
	},
};
