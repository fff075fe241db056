/* Between the files that serve the virtual archive. */
#pragma once

#include <sys/stat.h>

#include "mount/server.h"

/* That of an open file, which may be borrowed: it stays until the file is released. */
struct generation *archive_find(struct host *host, fuse_ino_t id);

struct stat archive_attributes(const struct server *server, const struct host *host,
			       const struct generation *generation);

/* With the host's lock, and no file open: lets go of its generations and their cached pages. */
void archive_drop_all(struct server *server, struct host *host);
/* Frees what the kernel still knew when the mount ended. */
void archive_forget_all(struct host *host);

/* archive_data.c */
void archive_read(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
		  struct fuse_file_info *file);
void archive_seek(fuse_req_t req, fuse_ino_t id, off_t offset, int whence,
		  struct fuse_file_info *file);
void archive_ioctl(fuse_req_t req, fuse_ino_t id, unsigned command, void *argument,
		   struct fuse_file_info *file, unsigned flags, const void *in, size_t in_size,
		   size_t out_size);
void archive_copy(fuse_req_t req, fuse_ino_t id, off_t offset, struct fuse_file_info *file,
		  fuse_ino_t to_id, off_t to_offset, struct fuse_file_info *to, size_t size,
		  int flags);
