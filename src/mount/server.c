#include "mount/server.h"

struct stat server_attributes(const struct server *server, fuse_ino_t id, ino_t ino, mode_t mode)
{
	struct timespec time = { .tv_sec = server->started };

	return (struct stat){
		.st_ino = ino_in_host(ino, id / HOST_STRIDE),
		.st_mode = mode,
		.st_nlink = S_ISDIR(mode) ? 2 : 1,
		.st_uid = server->uid,
		.st_gid = server->gid,
		.st_atim = time,
		.st_mtim = time,
		.st_ctim = time,
	};
}
