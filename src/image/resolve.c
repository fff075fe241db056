#include "image/resolve.h"

#include <dirent.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/mounts.h"
#include "base/path.h"
#include "base/text.h"

/* The kernel follows a link in /proc to its file, not by its text. -ENAMELESS if those differ. */
static int inherited_check_target(const char *link, const char *target)
{
	struct stat meant, named;

	/* "self" is a true symlink, and "pipe:[7]" is no path. */
	if (*target != '/')
		return strchr(target, ':') ? -ENAMELESS : 0;
	if (stat(link, &meant) < 0)
		return negative_errno();
	if (stat(target, &named) < 0)
		return errno == ENOENT || errno == ENOTDIR ? -ENAMELESS : negative_errno();
	return meant.st_dev == named.st_dev && meant.st_ino == named.st_ino ? 0 : -ENAMELESS;
}

static int record_link(struct inherited *inherited, const char *path)
{
	struct inherited_link link = { .name = arena_string(&inherited->arena, path_name(path)) };
	char target[PATH_MAX] = "";

	/* Any other obstacle is met again, and reported, if a source goes that way. */
	if (readlink(path, target, sizeof(target) - 1) > 0 &&
	    inherited_check_target(path, target) != -ENAMELESS) {
		link.target = arena_string(&inherited->arena, target);
		if (!link.target)
			return -ENOMEM;
	}
	return link.name ? array_push(&inherited->links, link) : -ENOMEM;
}

int inherited_record(struct inherited *inherited, struct error *err)
{
	DIR *folder = opendir("/proc/self/fd");
	int r;

	inherited->pid = getpid();
	/* Without /proc, no path leads through it. */
	if (!folder && (errno == ENOENT || errno == EACCES))
		return 0;
	if (!folder)
		return error_errno(err, "/proc/self/fd");
	r = record_link(inherited, "/proc/self/cwd");
	while (r == 0) {
		const struct dirent *entry;
		int fd;

		errno = 0;
		entry = readdir(folder);
		if (!entry) {
			r = -errno;
			break;
		}
		fd = (int)strtol(entry->d_name, NULL, 10);
		if (*entry->d_name != '.' && fd != dirfd(folder))
			r = record_link(inherited, path_of_fd(fd, NULL).text);
	}
	closedir(folder);
	return r < 0 ? error_cause(err, r, "/proc/self/fd") : 0;
}

void inherited_cleanup(struct inherited *inherited)
{
	free(inherited->links.items);
	arena_cleanup(&inherited->arena);
}

struct resolver {
	const struct inherited *inherited; /* or NULL */
	struct resolved *result;           /* as far as it has come */
	char *self;                        /* where "self" in /proc led, if it was passed */
	unsigned symlinks;
};

static int resolve_from_here(struct resolver *resolver, const char *path);

static bool is_own(const struct resolver *resolver, const char *path)
{
	return resolver->inherited && resolver->self && path_is_within(path, resolver->self);
}

/* Leaves `target` empty, and moves on to `name`, if that is not a symlink. */
static int read_or_enter(struct resolver *resolver, const char *name, char target[PATH_MAX])
{
	char *folder = resolver->result->path;
	AUTO_FREE char *path = path_join(folder, name);
	struct statfs fs;
	ssize_t length;
	int r;

	if (!path)
		return -ENOMEM;
	if (strlen(path) >= PATH_MAX)
		return -ENAMETOOLONG;
	length = readlink(path, target, PATH_MAX - 1);
	if (length < 0 && errno != EINVAL)
		return negative_errno();
	target[MAX(length, 0)] = '\0';
	if (length < 0)
		stpcpy(folder, path);
	if (length < 0 || statfs(folder, &fs) < 0 || fs.f_type != PROC_SUPER_MAGIC)
		return 0;
	r = inherited_check_target(path, target);
	if (r < 0 || (strcmp(name, "self") != 0 && strcmp(name, "thread-self") != 0))
		return r;
	/* "self" leads to PID, and "thread-self" to PID/task/TID. */
	free(resolver->self);
	resolver->self = path_join(folder, target);
	if (!resolver->self)
		return -ENOMEM;
	resolver->self[strlen(resolver->self) - strlen(strchrnul(target, '/'))] = '\0';
	return 0;
}

/* The name alone does not tell, since the archive or something in out/ may have it too. */
static bool is_snapshot_link(const char *folder, const char *name)
{
	AUTO_FREE char *path = strcmp(name, SNAPSHOT_NAME) == 0 ? path_join(folder, name) : NULL;
	struct stat st;

	return path && lstat(path, &st) == 0 && S_ISLNK(st.st_mode) &&
	       ino_without_host(st.st_ino) == SNAPSHOT_INO && mounts_is_vcpio(st.st_dev);
}

static int resolve_name(struct resolver *resolver, const char *name)
{
	struct resolved *result = resolver->result;
	char target[PATH_MAX];
	uint64_t pid;
	int r;

	if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0) {
		char *slash = strrchr(result->path, '/');
		struct stat st;

		if (stat(result->path, &st) < 0)
			return negative_errno();
		if (name[1] == '.')
			slash[slash == result->path] = '\0';
		return S_ISDIR(st.st_mode) ? 0 : -ENOTDIR;
	}
	/* /proc/PID of the process that recorded the links means "self", even if it has ended. */
	if (resolver->inherited && !resolver->self && strcmp(result->path, "/proc") == 0 &&
	    *name != '0' && text_to_number(name, 10, INT32_MAX, &pid) &&
	    (pid_t)pid == resolver->inherited->pid) {
		result->is_redirected = true;
		name = "self";
	}
	if (is_snapshot_link(result->path, name)) {
		result->is_redirected = true;
		name = VIRTUAL_NAME;
	}
	/* This process's own links are taken from the record. */
	if (is_own(resolver, result->path) &&
	    (strcmp(name, "cwd") == 0 || strcmp(path_name(result->path), "fd") == 0)) {
		result->is_redirected = true;
		r = -EBADF;
		array_each(link, &resolver->inherited->links)
			if (strcmp(link->name, name) == 0 &&
			    (r = link->target ? 0 : -ENAMELESS) == 0)
				stpcpy(target, link->target);
	} else {
		r = read_or_enter(resolver, name, target);
	}
	if (r < 0 || *target == '\0')
		return r;
	return ++resolver->symlinks > SYMLINKS_MAX ? -ELOOP : resolve_from_here(resolver, target);
}

static int resolve_from_here(struct resolver *resolver, const char *path)
{
	AUTO_FREE char *names = strdup(path);
	char *rest = names;
	int r = names ? 0 : -ENOMEM;

	if (*path == '/')
		stpcpy(resolver->result->path, "/");
	while (r == 0 && rest) {
		const char *name = strsep(&rest, "/");

		/* A final slash asks for a folder, as a final dot does. */
		if (*name || !rest)
			r = resolve_name(resolver, *name ? name : ".");
	}
	return r;
}

int resolve_path(const char *path, const struct inherited *inherited, struct resolved *result)
{
	struct resolver resolver = {
		.inherited = inherited && inherited->pid != 0 ? inherited : NULL,
		.result = result,
	};
	int r;

	result->is_redirected = false;
	if (*path == '\0')
		return -ENOENT;
	if (*path != '/' && !getcwd(result->path, sizeof(result->path)))
		return negative_errno();
	r = resolve_from_here(&resolver, path);
	if (r == 0 && is_own(&resolver, result->path))
		r = -EOWNPROCESS;
	free(resolver.self);
	return r;
}

const char *resolve_for_kernel(const char *path, struct resolved *room)
{
	return resolve_path(path, NULL, room) == 0 && room->is_redirected ? room->path : path;
}

int resolve_fail(const char *path, int code, struct error *err)
{
	switch (code) {
	case -ENAMELESS:
		return error_set(err, code,
				 "%s: leads to something that no path names, such as a pipe or a "
				 "deleted file; give a path instead",
				 path);
	case -EBADF:
		return error_set(err, code,
				 "%s: leads to a descriptor that was not open when vcpio started",
				 path);
	case -EOWNPROCESS:
		return error_set(err, code,
				 "%s: describes whichever process reads it; mount a copy instead",
				 path);
	default:
		return error_cause(err, code, "%s", path);
	}
}
