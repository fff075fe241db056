#include "cli/types.h"

#include <sys/sysmacros.h>

#include "base/text.h"
#include "format/newc.h"

static const struct type types[] = {
	{ .mode = S_IFREG, .letter = '-', .word = "file" },
	{ .mode = S_IFDIR, .letter = 'd', .word = "dir" },
	{ .mode = S_IFLNK, .letter = 'l', .word = "symlink" },
	{ .mode = S_IFCHR, .letter = 'c', .word = "char" },
	{ .mode = S_IFBLK, .letter = 'b', .word = "block" },
	{ .mode = S_IFIFO, .letter = 'p', .word = "fifo" },
	{ .mode = S_IFSOCK, .letter = 's', .word = "socket" },
	{ .mode = 0, .letter = '?', .word = "unknown" },
};

const struct type *type_of(mode_t mode)
{
	const struct type *type = types;

	while (type->mode != 0 && type->mode != (mode & S_IFMT))
		type++;
	return type;
}

void type_put_details_json(mode_t mode, dev_t rdev, const char *target)
{
	if (mode_is_device(mode))
		printf(", \"major\": %u, \"minor\": %u", major(rdev), minor(rdev));
	if (target) {
		fputs(", \"target\": ", stdout);
		text_put_json(stdout, target);
	}
}
