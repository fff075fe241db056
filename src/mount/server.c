#include "mount/server.h"

#include <string.h>

#include "base/threads.h"

struct stat server_attributes(const struct server *server, ino_t ino, mode_t mode)
{
	struct timespec time = { .tv_sec = server->started };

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

/* Any other errno of a source would be taken to be about the archive. */
static bool means_the_same_to_callers(int code)
{
	return code == -ENOSPC || code == -EDQUOT || code == -EFBIG || code == -EINTR;
}

int server_note_failure(struct server *server, const struct generation *generation,
			struct error *err)
{
	int code = err->code;
	LOCKED(&server->lock);

	if (code == -ECHANGED)
		live_distrust(server->live, generation);
	if (code != -EINTR && strcmp(error_message(err), error_message(&server->last_failure)) != 0)
		server->options->live.warn("%s", error_message(err));
	error_cleanup(&server->last_failure);
	error_keep_first(&server->last_failure, err);
	return means_the_same_to_callers(code) ? code : -EIO;
}
