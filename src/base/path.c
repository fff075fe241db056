#include "base/path.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>

static int open_name(int folder, const char *name, int flags)
{
	return checked(TEMP_FAILURE_RETRY(openat(folder, name, flags | O_NOFOLLOW | O_CLOEXEC)));
}

int path_open(int folder, const char *path, int flags)
{
	struct open_how how = {
		.flags = flags | O_NOFOLLOW | O_CLOEXEC,
		.resolve = RESOLVE_NO_SYMLINKS,
	};
	AUTO_CLOSE int fd =
		checked(TEMP_FAILURE_RETRY(syscall(SYS_openat2, folder, path, &how, sizeof(how))));

	/* Old kernels lack openat2 and some sandboxes deny it, so it goes on by components. */
	if (fd != -ENAMETOOLONG && fd != -ENOSYS && (fd != -EPERM || flags & O_NOATIME))
		return fd_take(&fd);
	fd = open_name(folder, *path == '/' ? "/" : ".", O_PATH | O_DIRECTORY);
	while (fd >= 0) {
		char name[NAME_MAX + 1];
		int next = path_next_name(&path, name);

		if (next < 0)
			return next;
		if (*path == '\0')
			return open_name(fd, *name ? name : ".", flags);
		next = open_name(fd, name, O_PATH | O_DIRECTORY);
		close(fd);
		fd = next;
	}
	return fd;
}

bool path_leads_to(int folder, const char *path, int fd)
{
	AUTO_CLOSE int found = path_open(folder, path, O_PATH);
	struct stat a, b;

	return found >= 0 && fstat(found, &a) == 0 && fstat(fd, &b) == 0 && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

int folder_each_name(int folder, int (*visit)(int folder, const char *name, void *context),
		     void *context)
{
	AUTO_CLOSE int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *names = fd >= 0 ? fdopendir(fd) : NULL;
	int r = 0;

	if (!names)
		return negative_errno();
	fd_take(&fd);
	while (r == 0) {
		const struct dirent *entry;

		errno = 0;
		entry = readdir(names);
		if (!entry) {
			r = -errno;
			break;
		}
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			r = visit(folder, entry->d_name, context);
	}
	closedir(names);
	return r;
}

char *path_join(const char *folder, const char *name)
{
	size_t length = strlen(folder);
	char *path = malloc(length + strlen(name) + 2);
	char *end;

	if (!path)
		return NULL;
	end = stpcpy(path, folder);
	if (length > 0 && folder[length - 1] != '/')
		*end++ = '/';
	stpcpy(end, name);
	return path;
}

char *path_absolute(const char *cwd, const char *path)
{
	return path_join(*path == '/' ? "" : cwd, path);
}

char *path_folder(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? strndup(path, MAX(slash - path, 1)) : strdup(".");
}

void path_tidy(const char *name, char *tidied)
{
	char *to = tidied;

	while (*(name += strspn(name, "/"))) {
		size_t size = strcspn(name, "/");

		if (size > 1 || *name != '.') {
			if (to != tidied)
				*to++ = '/';
			to = (char *)memmove(to, name, size) + size;
		}
		name += size;
	}
	*to = '\0';
}

int path_next_name(const char **path, char name[NAME_MAX + 1])
{
	const char *start = *path + strspn(*path, "/");
	size_t length = strcspn(start, "/");

	if (length > NAME_MAX)
		return -ENAMETOOLONG;
	*(char *)mempcpy(name, start, length) = '\0';
	*path = start + length;
	return length > 0;
}

const char *path_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

bool path_is_within(const char *path, const char *folder)
{
	size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);

	return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

struct fd_path path_of_fd(int fd, const char *name)
{
	struct fd_path path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d%s%s", fd, name ? "/" : "",
		 name ? name : "");
	return path;
}

int place_of(const char *path, struct place *place)
{
	AUTO_FREE char *folder = path_folder(path);
	struct stat st;

	if (!folder)
		return -ENOMEM;
	if (strlen(path_name(path)) > NAME_MAX)
		return -ENAMETOOLONG;
	if (stat(folder, &st) < 0)
		return negative_errno();
	*place = (struct place){ .dev = st.st_dev, .ino = st.st_ino };
	stpcpy(place->name, path_name(path));
	return 0;
}

bool place_is(const struct place *place, const struct stat *folder, const char *name)
{
	return place->ino == folder->st_ino && place->dev == folder->st_dev &&
	       strcmp(place->name, name) == 0;
}
