#include "source/rules.h"

#include <fnmatch.h>

#include "base/path.h"
#include "base/text.h"

const char *rules_rewriting_option(const struct rules *rules)
{
	if (rules->owner.rule == OWNER_FIXED)
		return "--owner";
	if (rules->mtime_rule == MTIME_FIXED)
		return "--mtime";
	if (rules->no_hardlinks)
		return "--no-hardlinks";
	return rules->crc ? "--crc" : NULL;
}

const char *rules_locating_option(const struct rules *rules)
{
	if (rules->one_file_system)
		return "--one-file-system";
	if (rules->list_dir)
		return "--list-dir";
	if (rules->sysroot)
		return "--sysroot";
	if (rules->kver)
		return "--kver";
	return rules->kmoddir ? "--kmoddir" : NULL;
}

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
