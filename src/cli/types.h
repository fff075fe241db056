/* How the types of files are printed. */
#pragma once

#include <sys/stat.h>

struct type {
	mode_t mode;
	char letter;
	const char *word;
};

const struct type *type_of(mode_t mode);
/* The JSON members that only a device or a symlink has, each behind a comma. `target` may be NULL.
 */
void type_put_details_json(mode_t mode, dev_t rdev, const char *target);
