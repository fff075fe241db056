/* Reading the folders of a sysroot, and matching patterns against them. */
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "source/installed/sysroot.h"

/* Symlinks can give a pattern any number of ways through a few folders. */
#define STEPS_MAX 1000000

struct lister {
	struct sysroot *sysroot;
	const struct installed *folder;
	string_array *names;
	bool lacks_memory;
};

static void add_name(int folder, const char *name, void *context)
{
	struct lister *lister = context;
	const char *kept;

	if (rules_leave_out(lister->sysroot->rules, &lister->folder->st, name))
		return;
	kept = arena_string(&lister->sysroot->arena, name);
	lister->lacks_memory |= !kept || array_push(lister->names, kept) < 0;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

int sysroot_list(struct sysroot *sysroot, struct installed *folder, string_array *names)
{
	AUTO_CLOSE int fd = path_open(AT_FDCWD, folder->location, O_RDONLY | O_DIRECTORY);
	struct lister lister = { .sysroot = sysroot, .folder = folder, .names = names };

	if (fd < 0)
		return error_cause(sysroot->err, fd, "%s: cannot read", folder->location);
	folder->is_searched = true;
	folder_each_name(fd, add_name, &lister);
	array_sort(names, compare_names);
	return lister.lacks_memory ? error_memory(sysroot->err) : 0;
}

struct globber {
	struct sysroot *sysroot;
	string_array *paths;
	unsigned steps;
};

static int match(struct globber *globber, const char *path, const char *pattern);

static int match_below(struct globber *globber, const char *folder, const char *name,
		       const char *pattern)
{
	AUTO_FREE char *path = path_join(folder, name);

	return path ? match(globber, path, pattern) : error_memory(globber->sysroot->err);
}

static int match(struct globber *globber, const char *path, const char *pattern)
{
	struct sysroot *sysroot = globber->sysroot;
	AUTO(array) string_array names = { 0 };
	char part[NAME_MAX + 1];
	struct installed *found;
	int more = path_next_name(&pattern, part);
	int r = sysroot_find(sysroot, sysroot->root, path, more ? S_IFDIR : 0, &found);

	if (r < 0 || !found || more < 0)
		return r;
	if (!more) {
		path = arena_string(&sysroot->arena, path);
		return path && array_push(globber->paths, path) == 0 ? 0
								     : error_memory(sysroot->err);
	}
	if (!strpbrk(part, "*?["))
		return match_below(globber, path, part, pattern);
	r = sysroot_list(sysroot, found, &names);
	globber->steps += names.count;
	if (globber->steps > STEPS_MAX)
		return error_set(sysroot->err, -E2BIG,
				 "the pattern goes through more than a million names");
	array_each(name, &names)
		if (r == 0 && fnmatch(part, *name, FNM_PERIOD) == 0)
			r = match_below(globber, path, *name, pattern);
	return r;
}

int sysroot_glob(struct sysroot *sysroot, const char *pattern, string_array *paths)
{
	return match(&(struct globber){ .sysroot = sysroot, .paths = paths }, "/", pattern);
}
