#include <string.h>

#include "source/list/parse.h"
#include "unit.h"

static const struct {
	const char *text, *message;
} mistakes[] = {
	{ .text = "\n\nfolder /a 755 0 0", .message = "l:3: 'folder' is not file," },
	{ .text = "dir /a 755 0", .message = "l:1: expected: dir NAME MODE UID GID" },
	{ .text = "dir /a 755 0 0 more", .message = "l:1: expected: dir" },
	{ .text = "dir /a 0855 0 0", .message = "l:1: MODE is '0855'" },
	{ .text = "dir /a 40755 0 0", .message = "l:1: MODE is '40755'" },
	{ .text = "dir /a 755 root 0", .message = "l:1: UID is 'root'" },
	{ .text = "dir /a 755 0 -1", .message = "l:1: GID is '-1'" },
	{ .text = "dir /a/../b 755 0 0", .message = "l:1: a name may not contain .." },
	{ .text = "pipe / 755 0 0", .message = "l:1: the root can only be a dir or a tree" },
	{ .text = "dir /TRAILER!!! 755 0 0", .message = "l:1: this name ends a cpio archive" },
	{ .text = "dir \"a 755 0 0", .message = "l:1: a quote is not closed" },
	{ .text = "dir \"a\\", .message = "l:1: an escape is unknown" },
	{ .text = "dir \"a\\0\" 755 0 0",
	  .message = "l:1: an escape is unknown or stands for NUL" },
	{ .text = "nod /a 600 0 0 x 1 1", .message = "l:1: the device type is 'x'" },
	{ .text = "nod /a 600 0 0 c 4096 1", .message = "l:1: MAJOR is '4096'" },
	{ .text = "slink /a \"\" 777 0 0", .message = "l:1: the target is empty" },
	{ .text = "file /a ${VCPIO_UNSET}/a 644 0 0",
	  .message = "l:1: the variable VCPIO_UNSET is not set" },
	{ .text = "tree /a b 0", .message = "l:1: expected: tree NAME LOCATION [UID GID]" },
	{ .text = "\xff\xfe#x", .message = "l: is UTF-16" },
};

static int parse(const char *text, struct list *list, struct error *err)
{
	return list_parse(
		&(struct list_text){
			.label = "l", .bytes = text, .size = strlen(text), .syntax = LIST_NATIVE },
		list, err);
}

START_TEST(a_mistake_is_named_with_its_line)
{
	AUTO(error) struct error err = { 0 };
	AUTO(list) struct list list = { 0 };

	ck_assert_int_eq(parse(mistakes[_i].text, &list, &err), -EINVAL);
	ck_assert_msg(strstr(err.message, mistakes[_i].message) == err.message, "got: %s",
		      err.message);
}
END_TEST

START_TEST(quotes_comments_and_variables_are_understood)
{
	AUTO(list) struct list list = { 0 };
	struct error err = { 0 };

	setenv("WHERE", "some place", 1);
	ck_assert_int_eq(parse("file \"//./a b\\t\\x41\\101\\\"#\" ${WHERE}/x 4755 1 2 c#d/ # e f",
			       &list, &err),
			 0);
	ck_assert_uint_eq(list.items.count, 2);
	ck_assert_str_eq(list.items.items[0].name, "a b\tAA\"#");
	ck_assert_str_eq(list.items.items[0].location, "some place/x");
	ck_assert_uint_eq(list.items.items[0].mode, S_IFREG | 04755);
	ck_assert_str_eq(list.items.items[1].name, "c#d");
}
END_TEST

START_TEST(an_endless_line_is_refused)
{
	static char text[LIST_LINE_MAX + 2];
	AUTO(error) struct error err = { 0 };
	AUTO(list) struct list list = { 0 };

	ck_assert_int_eq(parse(memset(text, 'x', sizeof(text) - 1), &list, &err), -E2BIG);
	ck_assert_str_eq(err.message, "l:1: the line is longer than 64 KiB");
}
END_TEST

void add_list_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_mistake_is_named_with_its_line, 0, COUNT_OF(mistakes));
	tcase_add_test(tests, quotes_comments_and_variables_are_understood);
	tcase_add_test(tests, an_endless_line_is_refused);
}
