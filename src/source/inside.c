#include "source/inside.h"

#include <string.h>

struct lookup {
	const struct rules *rules;
	char *path; /* so far; "" for the machine's root */
	size_t length, root_length;
	struct stat *st;
	unsigned symlinks;
};

static int follow(struct lookup *lookup, const char *name);

static int go_back_to(struct lookup *lookup, size_t length)
{
	lookup->length = length;
	lookup->path[length] = '\0';
	return checked(lstat(length > 0 ? lookup->path : "/", lookup->st));
}

static int follow_link(struct lookup *lookup, size_t folder_length)
{
	char target[PATH_MAX];
	ssize_t size = readlink(lookup->path, target, sizeof(target) - 1);
	int r;

	if (size < 0)
		return negative_errno();
	if (++lookup->symlinks > SYMLINKS_MAX)
		return -ELOOP;
	target[size] = '\0';
	r = go_back_to(lookup, *target == '/' ? lookup->root_length : folder_length);
	return r < 0 ? r : follow(lookup, target);
}

static int step(struct lookup *lookup, const char *name, size_t size)
{
	size_t before = lookup->length;

	if (!S_ISDIR(lookup->st->st_mode))
		return -ENOTDIR;
	if (size == 1 && *name == '.')
		return 0;
	if (size == 2 && memcmp(name, "..", 2) == 0)
		return before == lookup->root_length
			       ? 0
			       : go_back_to(lookup, strrchr(lookup->path, '/') - lookup->path);
	if (before + 1 + size >= PATH_MAX)
		return -ENAMETOOLONG;
	lookup->path[before] = '/';
	*(char *)mempcpy(lookup->path + before + 1, name, size) = '\0';
	lookup->length += 1 + size;
	if (rules_leave_out(lookup->rules, lookup->st, lookup->path + before + 1))
		return -ENOENT;
	if (lstat(lookup->path, lookup->st) < 0)
		return negative_errno();
	return S_ISLNK(lookup->st->st_mode) ? follow_link(lookup, before) : 0;
}

static int follow(struct lookup *lookup, const char *name)
{
	int r = 0;

	while (r == 0 && *(name += strspn(name, "/"))) {
		size_t size = strcspn(name, "/");

		r = step(lookup, name, size);
		name += size;
	}
	return r;
}

int resolve_inside(const char *root, const char *name, const struct rules *rules,
		   char path[PATH_MAX], struct stat *st)
{
	struct lookup lookup = { .rules = rules, .path = path, .st = st };
	int r;

	lookup.root_length = strcmp(root, "/") == 0 ? 0 : stpcpy(path, root) - path;
	r = go_back_to(&lookup, lookup.root_length);
	if (r == 0)
		r = follow(&lookup, name);
	if (lookup.length == 0)
		stpcpy(path, "/");
	return r;
}
