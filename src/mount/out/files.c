/* Open files and folders in out/. */
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "mount/out/out.h"

/* About a quarter of a second where the filesystem has to copy. */
#define COPY_SIZE_MAX (32 * MIB)

/* The kernel has worked out the offsets for O_APPEND, and its buffers do not suit O_DIRECT. */
static int flags_for(const struct fuse_file_info *file)
{
	return (file->flags & (O_ACCMODE | O_SYNC | O_DSYNC | O_DIRECTORY)) | O_NONBLOCK |
	       O_CLOEXEC;
}

/* On success the handle takes the descriptor. */
static int hand_over(struct server *server, fuse_ino_t id, int *fd, struct fuse_file_info *file)
{
	int r = *fd < 0 ? *fd : out_tree_opened(server->out, id, *fd);

	if (r == 0)
		file->fh = fd_take(fd);
	return r;
}

static void out_close(struct server *server, fuse_ino_t id, struct fuse_file_info *file)
{
	close((int)file->fh);
	out_tree_closed(server->out, id);
}

void out_release(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	out_close(server_of(req), id, file);
	reply_status(req, 0);
}

void out_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	struct server *server = server_of(req);
	AUTO_CLOSE int inode = out_reach(req, id);
	AUTO_CLOSE int fd =
		inode < 0 ? inode : checked(open(path_of_fd(inode, NULL).text, flags_for(file)));
	int r = hand_over(server, id, &fd, file);

	if (r < 0)
		reply_status(req, r);
	else if (fuse_reply_open(req, file) < 0)
		out_close(server, id, file);
}

/* If the name has appeared since the kernel looked, ESTALE makes it look again. */
static int create(int folder, const char *name, mode_t mode, const struct fuse_file_info *file)
{
	int fd = checked(openat(folder, name, flags_for(file) | O_CREAT | O_EXCL, mode));

	return fd == -EEXIST && !(file->flags & O_EXCL) ? -ESTALE : fd;
}

void out_create(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode,
		struct fuse_file_info *file)
{
	struct server *server = server_of(req);
	AUTO_CLOSE int folder = out_reach(req, parent);
	AUTO_CLOSE int fd = folder < 0 ? folder : create(folder, name, mode, file);
	struct fuse_entry_param entry;
	int r = fd < 0 ? fd
		       : out_describe(req, (struct out_name){ .parent = parent, .name = name },
				      folder, fd, &entry);

	if (r < 0) {
		reply_status(req, r);
		return;
	}
	r = hand_over(server, entry.ino, &fd, file);
	if (r < 0)
		reply_status(req, r);
	else if (fuse_reply_create(req, &entry, file) == 0)
		return;
	else
		out_close(server, entry.ino, file);
	out_tree_forget(server->out, entry.ino, 1);
}

void out_read(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *file)
{
	AUTO_FREE char *buffer = malloc(size);
	int r = buffer ? io_read_up_to((int)file->fh, buffer, &size, offset) : -ENOMEM;

	if (r < 0)
		reply_status(req, r);
	else
		fuse_reply_buf(req, buffer, size);
}

/* Returns how much of `reply` it used. */
static size_t add_names(fuse_req_t req, int folder, const char *names, size_t size, char *reply,
			size_t room)
{
	const struct out_tree *tree = server_of(req)->out;
	struct stat here = { 0 };
	size_t used = 0;

	fstat(folder, &here);
	for (const char *at = names; at < names + size;) {
		const struct dirent64 *name = (const void *)at;
		struct stat st = { .st_ino = out_tree_ino(tree, here.st_dev, name->d_ino),
				   .st_mode = DTTOIF(name->d_type) };
		size_t needed = 0;

		if (!out_tree_hides(tree, folder, name->d_name))
			needed = fuse_add_direntry(req, reply + used, room - used, name->d_name,
						   &st, name->d_off);
		if (needed > room - used)
			break;
		used += needed;
		at += name->d_reclen;
	}
	return used;
}

void out_readdir(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
		 struct fuse_file_info *file)
{
	int fd = (int)file->fh;
	uint64_t names[KIB];
	char reply[sizeof(names)];
	ssize_t count = lseek(fd, offset, SEEK_SET) < 0 ? -1 : getdents64(fd, names, sizeof(names));

	if (count < 0)
		reply_status(req, negative_errno());
	else
		fuse_reply_buf(
			req, reply,
			add_names(req, fd, (char *)names, count, reply, MIN(size, sizeof(reply))));
}

void out_write(fuse_req_t req, fuse_ino_t id, const char *bytes, size_t size, off_t offset,
	       struct fuse_file_info *file)
{
	int r = io_write_at((int)file->fh, bytes, size, offset);

	if (r < 0)
		reply_status(req, r);
	else
		fuse_reply_write(req, size);
}

void out_fallocate(fuse_req_t req, fuse_ino_t id, int mode, off_t offset, off_t size,
		   struct fuse_file_info *file)
{
	reply_status(req, checked(fallocate((int)file->fh, mode, offset, size)));
}

void out_fsync(fuse_req_t req, fuse_ino_t id, int data_only, struct fuse_file_info *file)
{
	reply_status(req, io_sync((int)file->fh));
}

void out_seek(fuse_req_t req, fuse_ino_t id, off_t offset, int whence, struct fuse_file_info *file)
{
	off_t found = lseek((int)file->fh, offset, whence);

	if (found < 0)
		reply_status(req, negative_errno());
	else
		fuse_reply_lseek(req, found);
}

void out_copy(fuse_req_t req, fuse_ino_t id, off_t offset, struct fuse_file_info *from,
	      fuse_ino_t to_id, off_t to_offset, struct fuse_file_info *to, size_t size, int flags)
{
	ssize_t copied = copy_file_range((int)from->fh, &offset, (int)to->fh, &to_offset,
					 MIN(size, COPY_SIZE_MAX), 0);

	if (copied < 0)
		reply_status(req, errno == ENOSYS ? -EOPNOTSUPP : negative_errno());
	else
		fuse_reply_write(req, copied);
}
