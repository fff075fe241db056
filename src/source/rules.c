#include "source/rules.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "format/newc.h"

bool glob_matches(const char *glob, const char *path, bool is_folder)
{
	size_t length = strlen(glob);
	char trimmed[PATH_MAX];

	if (length > 1 && length < sizeof(trimmed) && glob[length - 1] == '/') {
		if (!is_folder)
			return false;
		*(char *)mempcpy(trimmed, glob, length - 1) = '\0';
		glob = trimmed;
	}
	if (!strchr(glob, '/'))
		return fnmatch(glob, path_name(path), 0) == 0;
	if (text_starts_with(glob, "./"))
		glob++;
	return fnmatch(glob + strspn(glob, "/"), path, 0) == 0;
}

bool rules_exclude(const struct rules *rules, const char *path, bool is_folder)
{
	bool is_excluded = false;

	array_each(exclude, &rules->excludes) {
		if (!glob_matches(exclude->glob, path, is_folder))
			continue;
		exclude->has_matched = true;
		is_excluded = true;
	}

	return is_excluded;
}

bool rules_exclude_whole(const struct rules *rules, const char *path, bool is_folder)
{
	char above[NEWC_NAMESIZE_MAX];

	if (rules->excludes.count == 0 || *path == '\0')
		return false;
	stpcpy(above, path);
	while (!rules_exclude(rules, above, is_folder)) {
		char *slash = strrchr(above, '/');

		if (!slash)
			return false;
		*slash = '\0';
		is_folder = true;
	}
	return true;
}

void rules_remark_on_excludes(const struct rules *rules, struct remarks *remarks)
{
	array_each(exclude, &rules->excludes)
		if (!exclude->has_matched)
			remarks_add(remarks, "--exclude %s matches nothing", exclude->glob);
}

bool rules_mind_capabilities(const struct rules *rules, mode_t mode)
{
	return !rules->is_for_mount || mode & (S_IXUSR | S_IXGRP | S_IXOTH);
}

bool is_snapshot_folder(const char *name)
{
	return text_starts_with(name, SNAPSHOT_PREFIX) &&
	       text_is_random(name + strlen(SNAPSHOT_PREFIX));
}

bool rules_leave_out(const struct rules *rules, const struct stat *folder, const char *name)
{
	array_each(place, &rules->left_out)
		if (place_is(place, folder,
			     text_starts_with(name, TEMPORARY_PREFIX) ? place->name : name))
			return true;
	return is_snapshot_folder(name);
}
