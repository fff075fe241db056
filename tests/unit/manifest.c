#include <string.h>

#include "plan/layout.h"
#include "unit.h"

static void fill(const struct image *image, uint64_t offset, struct manifest_page *page)
{
	struct error err = { 0 };

	*page = (struct manifest_page){
		.header = { .magic = MANIFEST_MAGIC, .version = MANIFEST_VERSION, .offset = offset }
	};
	ck_assert_int_gt(manifest_fill(image, page, &err), 0);
}

struct relayed {
	struct image image;
	const struct image *inner;
};

static int relay(const struct image *image, struct slice_walk *walk)
{
	struct manifest_page page;
	uint64_t end;
	int r = 0;

	while (r == 0 && walk->offset < walk->end) {
		fill(((const struct relayed *)image)->inner, walk->offset, &page);
		ck_assert(manifest_is_valid(&page, walk->offset, image->size, &end));
		r = manifest_walk(&page, NULL, walk);
	}
	return r;
}

static struct layout *plan_random(int seed)
{
	random_seed(seed);
	make_random_tree();
	return plan_tree(ALIGN_DEFAULT);
}

START_TEST(the_side_channel_gives_the_same_bytes)
{
	AUTO(layout) struct layout *layout = plan_random(_i);
	struct relayed relayed = { .image = { .size = layout->image.size, .walk = relay },
				   .inner = &layout->image };
	AUTO_FREE char *direct = read_whole(&layout->image), *indirect = read_whole(&relayed.image);

	ck_assert(memcmp(direct, indirect, layout->image.size) == 0);
}
END_TEST

static int check_slice(void *context, const struct slice *slice, struct error *err)
{
	const struct manifest_page *page = context;
	const char *end = page->slices + page->header.used;
	bool is_sound = slice->kind == SLICE_ZEROS;

	if (slice->kind == SLICE_MEMORY)
		is_sound = slice->bytes + slice->size <= end;
	if (slice->kind == SLICE_FILE)
		is_sound = *slice->source.path == '/' &&
			   slice->source.path + strlen(slice->source.path) < end &&
			   slice->file_offset + slice->size <= slice->source.stamp.size;
	ck_assert(is_sound);
	return 0;
}

START_TEST(a_damaged_page_is_refused_or_stays_in_bounds)
{
	AUTO(layout) struct layout *layout = plan_random(1);
	struct manifest_page good, page;
	int refused = 0;

	fill(&layout->image, 0, &good);
	for (int i = 0; i < 2000; i++) {
		struct slice_walk walk = { .visit = check_slice, .context = &page };

		page = good;
		((char *)&page)[random_below(1500)] = (char)random_below(256);
		if (!manifest_is_valid(&page, 0, layout->image.size, &walk.end)) {
			refused++;
			continue;
		}
		ck_assert_int_eq(manifest_walk(&page, NULL, &walk), 0);
		ck_assert_uint_le(walk.offset, layout->image.size);
	}
	ck_assert_int_gt(refused, 100);
}
END_TEST

void add_manifest_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_side_channel_gives_the_same_bytes, 0, 5);
	tcase_add_test(tests, a_damaged_page_is_refused_or_stays_in_bounds);
}
