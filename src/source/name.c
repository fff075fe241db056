#include "source/name.h"

#include <string.h>

#include "base/path.h"
#include "cpio/newc.h"

const char *name_normalise(char *name)
{
	if (*name == '\0')
		return "the name is empty";
	path_tidy(name, name);
	for (const char *part = name; *part; part += *part == '/') {
		size_t length = strcspn(part, "/");

		if (length == 2 && memcmp(part, "..", 2) == 0)
			return "a name may not contain ..";
		if (length > NAME_MAX)
			return "part of the name is longer than 255 bytes; the kernel would drop "
			       "it";
		part += length;
	}
	if (strlen(name) > NEWC_NAME_MAX)
		return "the name is longer than 4095 bytes; the kernel would drop it";
	return strcmp(name, NEWC_TRAILER) == 0 ? "this name ends a cpio archive" : NULL;
}
