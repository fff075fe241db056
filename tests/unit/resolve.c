#include <string.h>

#include "image/resolve.h"
#include "unit.h"

static void make_maze(void)
{
	char here[PATH_MAX];

	ck_assert(mkdir("folder", 0755) == 0 && getcwd(here, sizeof(here)));
	make_file("file", 1);
	ck_assert(symlink("..", "folder/up") == 0 && symlink("../file", "folder/file") == 0 &&
		  symlink(here, "here") == 0 && symlink("folder/", "down") == 0 &&
		  symlink("loop", "loop") == 0 && symlink("file/", "broken") == 0 &&
		  symlink("/proc/self/cwd", "own") == 0);
}

START_TEST(resolving_agrees_with_realpath)
{
	static const char *const names[] = { "",     ".",    "..",   "folder", "file", "up",
					     "here", "down", "loop", "broken", "own",  "missing" };

	make_maze();
	random_seed(1);
	for (int round = 0; round < 20000; round++) {
		char path[100] = "", expected[PATH_MAX], *end = path;
		struct resolved real;
		int r;

		for (uint64_t left = 1 + random_below(4); left > 0; left--)
			end = stpcpy(stpcpy(end, names[random_below(COUNT_OF(names))]),
				     left > 1 ? "/" : "");
		r = realpath(path, expected) ? 0 : -errno;
		if (resolve_path(path, NULL, &real) != r ||
		    (r == 0 && strcmp(real.path, expected) != 0))
			ck_abort_msg("%s", path);
	}
}
END_TEST

void add_resolve_tests(TCase *tests)
{
	tcase_add_test(tests, resolving_agrees_with_realpath);
}
