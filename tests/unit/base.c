#include <fcntl.h>
#include <seccomp.h>
#include <string.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/path.h"
#include "base/reads.h"
#include "base/table.h"
#include "base/text.h"
#include "unit.h"

static const struct {
	const char *text, *escaped, *json;
} texts[] = {
	{ .text = "plain \xc3\xa9", .escaped = "plain \xc3\xa9", .json = "\"plain \xc3\xa9\"" },
	{ .text = "a\nb\033[2J", .escaped = "a\\nb\\033[2J", .json = "\"a\\u000ab\\u001b[2J\"" },
	{ .text = "\"\\", .escaped = "\"\\\\", .json = "\"\\u0022\\u005c\"" },
	{ .text = "\xff\xc0\xaf",
	  .escaped = "\\377\\300\\257",
	  .json = "\"\\udcff\\udcc0\\udcaf\"" },
	{ .text = "\xc2\x9b", .escaped = "\\302\\233", .json = "\"\\u009b\"" },
};

static void assert_put(void (*put)(FILE *, const char *), const char *text, const char *expected)
{
	char buffer[100] = "";
	FILE *out = fmemopen(buffer, sizeof(buffer), "w");

	put(out, text);
	fclose(out);
	ck_assert_str_eq(buffer, expected);
}

START_TEST(text_stays_text)
{
	assert_put(text_put_escaped, texts[_i].text, texts[_i].escaped);
	assert_put(text_put_json, texts[_i].text, texts[_i].json);
}
END_TEST

START_TEST(sizes_take_units_and_refuse_the_rest)
{
	static const char *const bad[] = { "", "-1", " 1", "1T", "1KB", "0x10", "99999999999999G" };
	uint64_t size;

	ck_assert(text_to_size("64KiB", &size) && size == 65536);
	ck_assert(text_to_size("3m", &size) && size == 3 * MIB);
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		ck_assert_msg(!text_to_size(bad[i], &size), "took '%s'", bad[i]);
}
END_TEST

START_TEST(a_set_agrees_with_an_array_of_flags)
{
	AUTO(table) struct table set = { 0 };
	bool flags[300] = { 0 };

	for (int i = 0; i < 20000; i++) {
		uint64_t number = random_below(COUNT_OF(flags));

		ck_assert(set_has(&set, number) == flags[number]);
		flags[number] = random_below(2);
		if (flags[number])
			ck_assert_int_eq(set_add(&set, number), 0);
		else
			set_remove(&set, number);
	}
}
END_TEST

START_TEST(opening_follows_no_symlink_even_in_an_overlong_path)
{
	char path[2 * PATH_MAX] = "", *end = path;

	ck_assert(mkdir("real", 0755) == 0 && symlink("real", "link") == 0);
	make_file("real/file", 1);
	for (int i = 0; i < _i * PATH_MAX / 2; i++)
		end = stpcpy(end, "./");
	stpcpy(end, "real/file");
	ck_assert_int_ge(path_open(AT_FDCWD, path, O_RDONLY), 0);
	stpcpy(end, "link/file");
	ck_assert_int_lt(path_open(AT_FDCWD, path, O_RDONLY), 0);
}
END_TEST

/* Submitting still works. */
static void forbid_waiting_on_rings(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	ck_assert_int_eq(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EIO), SCMP_SYS(io_uring_enter), 1,
					  SCMP_A1(SCMP_CMP_EQ, 0)),
			 0);
	ck_assert_int_eq(seccomp_load(filter), 0);
	seccomp_release(filter);
}

/* The read of an empty pipe stays with the kernel for as long as the test likes. */
START_TEST(reads_outlast_a_ring_that_cannot_be_waited_on)
{
	AUTO(read_ring) struct read_ring ring = { 0 };
	char expected[5000], found[sizeof(expected)], late[4] = "";
	struct read_request requests[3];
	const void *failed = NULL;
	int ends[2], fd;

	make_file("file", sizeof(expected));
	fd = open("file", O_RDONLY);
	ck_assert(pipe(ends) == 0 && io_read_at(fd, expected, sizeof(expected), 0) == 0);
	ck_assert(fsync(fd) == 0 && posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0);
	requests[0] = (struct read_request){ .fd = fd, .buffer = found, .size = sizeof(found) };
	requests[1] =
		(struct read_request){ .fd = ends[0], .buffer = late, .size = 3, .owner = late };
	requests[2] = requests[1];
	forbid_waiting_on_rings();
	ck_assert_int_eq(reads_run(&ring, requests, COUNT_OF(requests), &failed), -ESPIPE);
	ck_assert_ptr_eq(failed, late);
	ck_assert_mem_eq(found, expected, sizeof(expected));
	ck_assert_int_eq(write(ends[1], "bad", 3), 3);
	clock_sleep(50 * MILLISECOND);
	ck_assert_str_eq(late, "");
}
END_TEST

void add_base_tests(TCase *tests)
{
	tcase_add_loop_test(tests, text_stays_text, 0, COUNT_OF(texts));
	tcase_add_test(tests, sizes_take_units_and_refuse_the_rest);
	tcase_add_test(tests, a_set_agrees_with_an_array_of_flags);
	tcase_add_loop_test(tests, opening_follows_no_symlink_even_in_an_overlong_path, 0, 2);
	tcase_add_test(tests, reads_outlast_a_ring_that_cannot_be_waited_on);
}
