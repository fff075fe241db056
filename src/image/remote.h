/*
 * An archive on a vcpio mount, as an image. The mount only describes its slices: the sources are
 * opened and checked here, with the caller's rights, and what they do not give is read from the
 * mount. No descriptor goes to the mount.
 */
#pragma once

#include <pthread.h>

#include "image/manifest.h"

struct remote {
	struct image described;
	struct backed_image backed;
	struct source_file archive; /* its descriptor is owned */
	char *path;
	bool keeps_holes;
	struct user sudo_user;
	const struct user *opener;

	pthread_mutex_t lock; /* of the rest */
	const char *obstacle; /* why the mount's description is not used, or NULL */
	struct manifest_page page;
	uint64_t page_end;
};

/* Leaves *result NULL for anything but a mounted archive. */
int remote_open(const char *path, struct remote **result, struct error *err);
/* As remote_open(), on a copy of `fd`, which is from process `viewer` and its mount table. */
int remote_adopt(int fd, pid_t viewer, struct remote **result, struct error *err);
/* Records that the path gave this errno, and points to the status of a broken mount. */
int remote_explain_failure(const char *path, int code, struct error *err);
/* Adds the roles that these files have as sources of the archive. */
int remote_find_roles(const struct remote *remote, struct file_roles *files, size_t count,
		      struct error *err);

/* Why the mount is simply read, or NULL. */
const char *remote_obstacle(struct remote *remote);
void remote_free(struct remote *remote);
DEFINE_AUTO(remote, remote_free)

static inline const struct image *remote_image(const struct remote *remote)
{
	return &remote->backed.image;
}
