#include "program/search_path.h"

#include <string.h>

bool search_path_next(const char **rest, char folder[PATH_MAX])
{
	while (*rest && **rest) {
		const char *start = *rest;
		size_t length = strcspn(start, ":\n"); /* musl's path file has lines too */

		*rest += length + (start[length] != '\0');
		while (length > 1 && start[length - 1] == '/')
			length--;
		if (length > 0 && length < PATH_MAX) {
			*(char *)mempcpy(folder, start, length) = '\0';
			return true;
		}
	}
	return false;
}

bool search_path_has(const char *path, const char *folder)
{
	char each[PATH_MAX];

	while (search_path_next(&path, each))
		if (strcmp(each, folder) == 0)
			return true;
	return false;
}

bool search_path_append(char folder[PATH_MAX], const char *name)
{
	size_t length = strlen(folder);

	if (*folder != '/' || length + 1 + strlen(name) >= PATH_MAX)
		return false;
	stpcpy(stpcpy(folder + length, folder[length - 1] == '/' ? "" : "/"), name);
	return true;
}
