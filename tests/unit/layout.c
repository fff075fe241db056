/* Seeded properties of random trees, read back by a parser of the test's own. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/io.h"
#include "copy/copy.h"
#include "plan/layout.h"
#include "unit.h"

#define SEEDS 30

static const uint32_t aligns[] = { 4096, 65536, 0, 512, 8192 };

enum field {
	INO,
	MODE,
	NLINK = 4,
	SIZE = 6,
	NAMESIZE = 11
};

static uint64_t field(const char *header, enum field which)
{
	char digits[9] = "";

	memcpy(digits, header + 6 + (size_t)8 * which, 8);
	return strtoul(digits, NULL, 16);
}

static struct layout *plan_random(int seed)
{
	random_seed(seed);
	make_random_tree();
	return plan_tree(aligns[seed % COUNT_OF(aligns)]);
}

static void check_against_source(const char *header, const char *name, const char *data)
{
	AUTO_FREE char *path = path_join("tree", name);
	AUTO(array) byte_array source = { 0 };
	struct stat st;

	ck_assert_int_eq(lstat(path, &st), 0);
	ck_assert_uint_eq(field(header, MODE), st.st_mode);
	if (!S_ISREG(st.st_mode))
		return;
	ck_assert_uint_eq(field(header, NLINK), st.st_nlink);
	if (st.st_nlink > 1 && field(header, SIZE) == 0)
		return;
	ck_assert_int_eq(io_read_file(path, &source), 0);
	ck_assert_uint_eq(field(header, SIZE), source.count);
	ck_assert(memcmp(data, source.items, source.count) == 0);
}

START_TEST(every_large_file_is_aligned_and_names_are_in_order)
{
	AUTO(layout) struct layout *layout = plan_random(_i);
	AUTO_FREE char *bytes = read_whole(&layout->image);
	uint64_t align = layout->options.align, at = 0, count = 0;
	const char *previous = "";

	while (strcmp(bytes + at + 110, "TRAILER!!!") != 0) {
		const char *header = bytes + at, *name = header + 110;
		uint64_t data = round_up(at + 110 + field(header, NAMESIZE), 4);

		ck_assert_mem_eq(header, "070701", 6);
		ck_assert_uint_le(field(header, NAMESIZE), 4096);
		if (S_ISREG(field(header, MODE)) && align && field(header, SIZE) >= align)
			ck_assert_uint_eq(data % align, 0);
		if (at == 0 || strcmp(name, ".") == 0) {
			ck_assert_str_eq(name, ".");
			ck_assert_uint_eq(field(header, MODE), S_IFDIR | 0755);
		} else {
			ck_assert_int_lt(strcmp(previous, name), 0);
			check_against_source(header, name, bytes + data);
			previous = name;
			count++;
		}
		at = round_up(data + field(header, SIZE), 4);
	}
	ck_assert_uint_eq(count, layout->image.entries);
	ck_assert_uint_eq(layout->image.size, round_up(at + 124, 512));
}
END_TEST

START_TEST(any_split_of_reads_equals_one_read)
{
	AUTO(layout) struct layout *layout = plan_random(_i);
	AUTO_FREE char *whole = read_whole(&layout->image), *pieces = malloc(layout->image.size);
	struct error err = { 0 };

	for (uint64_t at = 0, size; at < layout->image.size; at += size) {
		size = 1 + random_below(random_below(2) ? 200 : 20000);
		size = MIN(size, layout->image.size - at);
		ck_assert_int_eq(image_read(&layout->image, pieces + at, size, at, &err), 0);
	}
	ck_assert(memcmp(whole, pieces, layout->image.size) == 0);
}
END_TEST

START_TEST(any_range_copied_to_any_offset_equals_that_read)
{
	AUTO(layout) struct layout *layout = plan_random(_i);
	AUTO_FREE char *whole = read_whole(&layout->image);
	AUTO(array) byte_array copy = { 0 };
	AUTO_CLOSE int fd = open("copy", O_RDWR | O_CREAT, 0600);
	uint64_t offset = random_below(layout->image.size);
	uint64_t size = 1 + random_below(layout->image.size - offset);
	uint64_t start = random_below(2) ? offset % 4096 : random_below(10000);
	struct copy_options options = { .keeps_holes = _i % 2 };
	struct report report = { 0 };
	struct error err = { 0 };
	struct file_sink sink;

	ck_assert_int_eq(file_sink_init(&sink, "copy", fd, start, &err), 0);
	ck_assert_int_eq(copy_to_file(&layout->image, offset, size, &sink, &options, &report, &err),
			 0);
	ck_assert_uint_eq(report_copied(&report), size);
	ck_assert_int_eq(io_read_file("copy", &copy), 0);
	ck_assert_uint_eq(copy.count, start + size);
	ck_assert(memcmp(copy.items + start, whole + offset, size) == 0);
}
END_TEST

/* Every padding that can be asked of the longest name, whose own field has no room for any. */
START_TEST(the_longest_name_is_aligned_from_every_offset)
{
	static char name[NEWC_NAME_MAX + 1];
	struct node nodes[] = {
		{ .name = "d", .mode = S_IFDIR },
		{ .name = "e", .mode = S_IFREG },
		{ .name = memset(name, 'f', NEWC_NAME_MAX), .size = ALIGN_MAX, .mode = S_IFREG },
	};
	uint32_t align = _i ? ALIGN_MAX : ALIGN_DEFAULT;

	for (nodes[1].size = 0; nodes[1].size < align; nodes[1].size += 4) {
		AUTO(plan) struct plan *tree = plan_new(tree_new());
		AUTO(layout) struct layout *layout = NULL;
		struct error err = { 0 };
		const struct record *record;
		int r = 0;

		for (size_t i = 0; i < COUNT_OF(nodes); i++)
			r |= array_push(&tree->entries, entry_of("", &nodes[i]));
		r |= plan_add_entries(tree, &(struct part){ .count = COUNT_OF(nodes) },
				      &(struct rules){ 0 });
		r |= layout_new(tree, &(struct layout_options){ .align = align }, &layout, &err);
		record = array_last(&layout->records) - 2;
		ck_assert(r == 0 && (record->offset + NEWC_HEAD_MAX) % align == 0);
	}
}
END_TEST

void add_layout_tests(TCase *tests)
{
	tcase_add_loop_test(tests, every_large_file_is_aligned_and_names_are_in_order, 0, SEEDS);
	tcase_add_loop_test(tests, any_split_of_reads_equals_one_read, SEEDS, 2 * SEEDS);
	tcase_add_loop_test(tests, any_range_copied_to_any_offset_equals_that_read, 2 * SEEDS,
			    3 * SEEDS);
	tcase_add_loop_test(tests, the_longest_name_is_aligned_from_every_offset, 0, 2);
}
