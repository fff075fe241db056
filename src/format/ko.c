#include "format/ko.h"

#include <string.h>

#include "base/path.h"
#include "base/table.h"

const char *const ko_endings[] = { ".ko", ".ko.gz", ".ko.xz", ".ko.zst" };

size_t ko_stem_length(const char *path)
{
	size_t length = strlen(path);

	for (size_t i = 0; i < KO_ENDINGS; i++) {
		size_t ending = strlen(ko_endings[i]);

		if (length > ending && strcmp(path + length - ending, ko_endings[i]) == 0)
			return length - ending + strlen(".ko");
	}
	return 0;
}

bool ko_is_indexable(const char *path)
{
	return !strpbrk(path, ": \t\n") && *path_name(path) != '.';
}

void ko_name(const char *path, char name[NAME_MAX + 1])
{
	const char *file = path_name(path);

	*(char *)mempcpy(name, file, MIN(strcspn(file, "."), NAME_MAX)) = '\0';
	ko_normalise(name);
}

void ko_normalise(char *name)
{
	for (bool is_in_brackets = false; *name; name++) {
		is_in_brackets = *name == '[' || (is_in_brackets && *name != ']');
		if (*name == '-' && !is_in_brackets)
			*name = '_';
	}
}

uint64_t ko_hash(const char *name, const char *version)
{
	return hash_string(name, hash_string(version, 0));
}
