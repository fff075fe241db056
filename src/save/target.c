#include "save/target.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/text.h"
#include "source/recipe.h"

void target_cleanup(struct target *target)
{
	free(target->path);
	fd_cleanup(&target->stream);
	*target = (struct target)TARGET_INIT;
}

static int take_stream(struct target *target, int fd)
{
	target->stream = checked(fd);
	free(TAKE(target->path));
	target->exists = target->stream >= 0;
	return target->exists ? checked(fstat(target->stream, &target->st)) : target->stream;
}

static int open_stream(struct target *target)
{
	target->is_to_be_emptied = true;
	return take_stream(target, open(target->path, O_WRONLY | O_NOCTTY | O_CLOEXEC));
}

/* Our own descriptor is used as it is, with its offset and its append mode. */
static int open_descriptor_link(struct target *target, const char *folder)
{
	AUTO_FREE char *real = realpath(folder, NULL);
	AUTO_FREE char *own = real ? realpath("/proc/self/fd", NULL) : NULL;
	uint64_t fd;

	if (!real || (!own && errno != ENOENT))
		return negative_errno();
	if (own && strcmp(real, own) == 0 &&
	    text_to_number(path_name(target->path), 10, INT_MAX, &fd))
		return take_stream(target, fcntl((int)fd, F_DUPFD_CLOEXEC, 0));
	return open_stream(target);
}

static int follow_link(struct target *target)
{
	AUTO_FREE char *folder = path_folder(target->path);
	char text[PATH_MAX] = "";
	struct statfs fs;

	if (!folder || statfs(folder, &fs) < 0)
		return negative_errno();
	if (fs.f_type == PROC_SUPER_MAGIC)
		return open_descriptor_link(target, folder);
	if (readlink(target->path, text, sizeof(text) - 1) < 0)
		return negative_errno();
	free(target->path);
	target->path = path_absolute(folder, text);
	return target->path ? 0 : -ENOMEM;
}

static int resolve(struct target *target)
{
	/* The kernel knows which symlinks may not be followed, as in a sticky folder. */
	if (stat(target->path, &target->st) < 0 && errno != ENOENT)
		return negative_errno();
	for (int links = 0; links <= SYMLINKS_MAX; links++) {
		int r;

		target->exists = lstat(target->path, &target->st) == 0;
		if (!target->exists)
			return errno == ENOENT && *path_name(target->path) ? 0 : negative_errno();
		if (S_ISREG(target->st.st_mode))
			return 0;
		r = S_ISLNK(target->st.st_mode) ? follow_link(target) : open_stream(target);
		if (r < 0 || !target->path)
			return r;
	}
	return -ELOOP;
}

/* A file in the folder behind a mount's reflink/ would be accepted, and be gone within seconds. */
static bool is_in_snapshot_folder(const char *path)
{
	AUTO_FREE char *folder = path_folder(path);
	AUTO_FREE char *real = folder ? realpath(folder, NULL) : NULL;

	for (char *rest = real; rest;)
		if (is_snapshot_folder(strsep(&rest, "/")))
			return true;
	return false;
}

int target_open(const char *label, struct target *target, struct error *err)
{
	int r;

	if (strcmp(label, "-") == 0) {
		target->label = "standard output";
		r = take_stream(target, fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
	} else {
		target->label = label;
		target->path = strdup(label);
		r = target->path ? resolve(target) : -ENOMEM;
	}
	if (r == 0 && target->path && is_in_snapshot_folder(target->path))
		return error_set(err, -EROFS, "%s: is in a mount's reflink/, which keeps nothing",
				 label);
	return r < 0 ? error_cause(err, r, "%s", target->label) : 0;
}

int target_find_file(const char *label, struct target *target, struct error *err)
{
	struct stat st;
	int r = 0;

	if (stat(label, &st) < 0 || S_ISREG(st.st_mode))
		r = target_open(label, target, err);
	if (r == 0 && !target->path)
		return error_set(err, -EINVAL, "%s: is not a regular file", label);
	return r;
}
