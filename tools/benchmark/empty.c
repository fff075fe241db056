/*
 * empty SIZE MOUNTPOINT: a FUSE server whose one file, initramfs.cpio, is answered from one buffer.
 * It reads nothing, so no server that goes through the page cache can be faster.
 */
#define FUSE_USE_VERSION 312
#include <errno.h>
#include <fuse_lowlevel.h>
#include <stdlib.h>
#include <string.h>

#define FILE_ID 2
#define FOREVER 1e9

static char bytes[1 << 20];
static off_t file_size;

static struct stat attributes_of(fuse_ino_t id)
{
	return (struct stat){ .st_ino = id,
			      .st_nlink = 1,
			      .st_mode = id == FILE_ID ? S_IFREG | 0444 : S_IFDIR | 0555,
			      .st_size = file_size };
}

static void on_lookup(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	struct fuse_entry_param entry = { .ino = FILE_ID,
					  .attr = attributes_of(FILE_ID),
					  .attr_timeout = FOREVER };

	if (strcmp(name, "initramfs.cpio") == 0)
		fuse_reply_entry(req, &entry);
	else
		fuse_reply_err(req, ENOENT);
}

static void on_getattr(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	struct stat st = attributes_of(id);

	fuse_reply_attr(req, &st, FOREVER);
}

static void on_read(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
		    struct fuse_file_info *file)
{
	size_t left = offset < file_size ? file_size - offset : 0;

	fuse_reply_buf(req, bytes, size < left ? size : left);
}

int main(int argc, char **argv)
{
	static const struct fuse_lowlevel_ops operations = { .lookup = on_lookup,
							     .getattr = on_getattr,
							     .read = on_read };
	struct fuse_args args = FUSE_ARGS_INIT(1, argv);
	struct fuse_session *session =
		fuse_session_new(&args, &operations, sizeof(operations), NULL);

	if (argc != 3 || !session || fuse_session_mount(session, argv[2]) < 0)
		return 1;
	file_size = strtoll(argv[1], NULL, 10);
	memset(bytes, 1, sizeof(bytes));
	fuse_daemonize(0);
	return fuse_session_loop_mt(session, fuse_loop_cfg_create()) != 0;
}
