#include "file/inherited.h"

#include <dirent.h>
#include <string.h>

#include "base/path.h"

int inherited_check_target(const char *link, const char *target)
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
	const struct dirent *entry;
	int r;

	inherited->pid = getpid();
	/* Without /proc, no path leads through it. */
	if (!folder)
		return 0;
	r = record_link(inherited, "/proc/self/cwd");
	while (r == 0 && (entry = readdir(folder))) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (*entry->d_name != '.' && fd != dirfd(folder))
			r = record_link(inherited, path_of_fd(fd, NULL).text);
	}
	closedir(folder);
	return r < 0 ? error_memory(err) : 0;
}

int inherited_find(const struct inherited *inherited, const char *name, char target[PATH_MAX])
{
	array_each(link, &inherited->links) {
		if (strcmp(link->name, name) != 0)
			continue;
		if (!link->target)
			return -ENAMELESS;
		stpcpy(target, link->target);
		return 0;
	}
	return -EBADF;
}

void inherited_cleanup(struct inherited *inherited)
{
	free(inherited->links.items);
	arena_cleanup(&inherited->arena);
}
