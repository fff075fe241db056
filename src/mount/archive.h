/* Between the files that serve the virtual archive. */
#pragma once

#include "mount/server.h"

/* The kernel does not forget a node that has a request or an open file, so it may be borrowed. */
struct generation *archive_find(struct server *server, fuse_ino_t id);

struct stat archive_attributes(const struct server *server, const struct generation *generation);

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
