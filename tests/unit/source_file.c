#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "copy/copy.h"
#include "plan/layout.h"
#include "unit.h"

#define SIZE 10000

enum change {
	REWRITE,
	TRUNCATE,
	REPLACE,
	DELETE,
	FIFO,
	SYMLINK,
	CHANGES
};

static void change_file(enum change change)
{
	struct stat st;

	ck_assert_int_eq(stat("tree/file", &st), 0);
	stamp_settle(stamp_of(&st).ctime);
	if (change > TRUNCATE)
		ck_assert_int_eq(rename("tree/file", "moved"), 0);
	if (change <= REPLACE)
		make_file("tree/file", change == TRUNCATE ? SIZE / 2 : SIZE);
	if (change == FIFO)
		ck_assert_int_eq(mkfifo("tree/file", 0644), 0);
	if (change == SYMLINK)
		ck_assert_int_eq(symlink("../moved", "tree/file"), 0);
	utimensat(AT_FDCWD, "tree/file", (struct timespec[]){ st.st_atim, st.st_mtim },
		  AT_SYMLINK_NOFOLLOW);
}

static struct layout *plan_one_file(void)
{
	ck_assert_int_eq(mkdir("tree", 0755), 0);
	make_file("tree/file", SIZE);
	return plan_tree(ALIGN_DEFAULT);
}

START_TEST(a_source_changed_after_the_scan_is_named)
{
	AUTO(layout) struct layout *layout = plan_one_file();
	AUTO_FREE char *bytes = malloc(layout->image.size);
	AUTO(error) struct error err = { 0 };

	change_file(_i);
	ck_assert_int_eq(image_read(&layout->image, bytes, layout->image.size, 0, &err), -ECHANGED);
	ck_assert_ptr_nonnull(strstr(err.message, "/tree/file: changed"));
}
END_TEST

static int share_during_change(struct sink *sink, const struct share *share, struct error *err)
{
	change_file(REWRITE);
	return 0;
}

static enum reason accept_any(struct sink *sink, int fd)
{
	return REASON_NONE;
}

START_TEST(a_source_changed_during_its_clone_is_caught)
{
	AUTO(layout) struct layout *layout = plan_one_file();
	struct sink sink = {
		.label = "sink", .block = 4096, .probe = accept_any, .share = share_during_change
	};
	AUTO(error) struct error err = { 0 };
	struct report report = { 0 };

	ck_assert_int_eq(copy_range(&layout->image, 0, layout->image.size, &sink,
				    &(struct copy_options){ 0 }, &report, &err),
			 -ECHANGED);
	ck_assert_ptr_nonnull(strstr(err.message, "/tree/file: changed"));
}
END_TEST

/* Where the test's folder can share blocks, a careless probe would clone. */
START_TEST(a_probe_changes_nothing)
{
	AUTO_CLOSE int to = open("to", O_WRONLY | O_CREAT, 0600), from = -1;

	make_file("from", 8192);
	from = open("from", O_RDONLY);
	ck_assert_int_ne(clone_probe(from, to), REASON_OTHER_FILESYSTEM);
	ck_assert_int_eq(lseek(to, 0, SEEK_END), 0);
}
END_TEST

START_TEST(settling_outlasts_the_tick_and_ignores_the_far_future)
{
	int64_t now = clock_now(CLOCK_REALTIME_COARSE) | 1;

	stamp_settle(now);
	ck_assert_int_gt(clock_now(CLOCK_REALTIME_COARSE), now);
	ck_assert_int_eq(stamp_settle(now + 3600 * SECOND), 0);
	ck_assert_int_eq(stamp_settle(INT64_MIN), 0);
}
END_TEST

void add_source_file_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_source_changed_after_the_scan_is_named, 0, CHANGES);
	tcase_add_test(tests, a_source_changed_during_its_clone_is_caught);
	tcase_add_test(tests, a_probe_changes_nothing);
	tcase_add_test(tests, settling_outlasts_the_tick_and_ignores_the_far_future);
}
