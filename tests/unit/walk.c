#include <string.h>

#include "plan/layout.h"
#include "plan/streams.h"
#include "unit.h"

static int count_member(void *count, const struct cpio_member *member, struct error *err)
{
	++*(int *)count;
	return 0;
}

/* Returns the number of members. */
static int walk(const char *bytes, size_t size)
{
	struct memory_image image = memory_image_of(bytes, size);
	struct cpio_input input = image_as_input(&image.image);
	AUTO(error) struct error err = { 0 };
	int count = 0,
	    r = cpio_walk(&input, &(struct cpio_visitor){ .member = count_member }, &count, &err);

	return r < 0 ? r : count;
}

START_TEST(an_image_cut_before_its_trailer_ends_is_damaged)
{
	AUTO(layout) struct layout *layout = NULL;
	AUTO_FREE char *bytes = NULL;

	ck_assert_int_eq(mkdir("tree", 0755), 0);
	make_file("tree/a", 100);
	layout = plan_tree(0);
	bytes = read_whole(&layout->image);
	for (size_t size = 0; size <= layout->image.size; size++)
		ck_assert_int_eq(walk(bytes, size), size >= 448 ? 3 : -EBADMSG);
}
END_TEST

START_TEST(the_compatibility_tail_is_one_trailer_and_fails_when_cut)
{
	const struct image *tail = tail_image();
	AUTO_FREE char *bytes = read_whole(tail);

	ck_assert_int_eq(walk(bytes, tail->size), 1);
	for (size_t size = 1; size < tail->size - 3; size++)
		ck_assert_int_eq(walk(bytes, size), -EBADMSG);
}
END_TEST

void add_walk_tests(TCase *tests)
{
	tcase_add_test(tests, an_image_cut_before_its_trailer_ends_is_damaged);
	tcase_add_test(tests, the_compatibility_tail_is_one_trailer_and_fails_when_cut);
}
