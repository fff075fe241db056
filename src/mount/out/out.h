/* The handlers of out/, which pass each request on to --outdir. Nothing about it is cached. */
#pragma once

#include <sys/stat.h>

#include "mount/out/inodes.h"

/* Returns an O_PATH descriptor for a request that names `id`, if it is in out/ and may be used. */
int out_reach(fuse_req_t req, fuse_ino_t id);
/* Counts a lookup of `name`, which is open as `fd` or, given -1, is in `folder`. */
int out_describe(fuse_req_t req, struct out_name name, int folder, int fd,
		 struct fuse_entry_param *entry);

/* names.c */
void out_lookup(fuse_req_t req, fuse_ino_t parent, const char *name);
void out_mknod(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode, dev_t rdev);
void out_mkdir(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode);
void out_symlink(fuse_req_t req, const char *target, fuse_ino_t parent, const char *name);
void out_link(fuse_req_t req, fuse_ino_t id, fuse_ino_t parent, const char *name);
void out_unlink(fuse_req_t req, fuse_ino_t parent, const char *name);
void out_rmdir(fuse_req_t req, fuse_ino_t parent, const char *name);
void out_rename(fuse_req_t req, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
		const char *new_name, unsigned flags);

/* attributes.c */
int out_stat(struct server *server, fuse_ino_t id, struct stat *st);
void out_setattr(fuse_req_t req, fuse_ino_t id, struct stat *st, int which,
		 struct fuse_file_info *file);
void out_readlink(fuse_req_t req, fuse_ino_t id);
void out_statfs(fuse_req_t req, fuse_ino_t id);

/* files.c. A handle is a descriptor. */
void out_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file);
void out_create(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode,
		struct fuse_file_info *file);
void out_release(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file);
void out_read(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
	      struct fuse_file_info *file);
void out_readdir(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
		 struct fuse_file_info *file);
void out_write(fuse_req_t req, fuse_ino_t id, const char *bytes, size_t size, off_t offset,
	       struct fuse_file_info *file);
void out_fallocate(fuse_req_t req, fuse_ino_t id, int mode, off_t offset, off_t size,
		   struct fuse_file_info *file);
void out_fsync(fuse_req_t req, fuse_ino_t id, int data_only, struct fuse_file_info *file);
void out_seek(fuse_req_t req, fuse_ino_t id, off_t offset, int whence, struct fuse_file_info *file);
void out_copy(fuse_req_t req, fuse_ino_t id, off_t offset, struct fuse_file_info *from,
	      fuse_ino_t to_id, off_t to_offset, struct fuse_file_info *to, size_t size, int flags);
