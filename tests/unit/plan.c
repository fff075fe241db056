/* The segments that are planned for a tree, and the check that they unpack to it. */
#include <stdio.h>
#include <string.h>

#include "plan/build.h"
#include "plan/layout.h"
#include "stacks.h"
#include "tree/unpack.h"

#define SEEDS 10
#define STACKS_A_SEED 30

static const struct plan_options raw = { 0 };

static int plan(struct merged *merged, const struct plan_options *options)
{
	return plan_segments(merged->plan, merged->tree, &merged->request.rules, options,
			     &merged->err);
}

/* Own names, with a guard's in brackets, and the number of members of each forwarded part. */
static char *outline(const struct plan *plan)
{
	char name[NEWC_NAMESIZE_MAX], *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	array_each(part, &plan->parts) {
		for (uint32_t i = 0; part->kind == PART_ENTRIES && i < part->count; i++) {
			const struct entry *entry = &plan->entries.items[part->first + i];

			fprintf(out, entry->flags & ENTRY_GUARD ? "[%s] " : "%s ",
				entry_name(entry, name));
		}
		if (part->kind == PART_FORWARDED)
			fprintf(out, "%u members ", part->count);
		fputs("| ", out);
	}
	fclose(out);
	return text;
}

static void plan_sample(struct merged *merged)
{
	make_file("data", 5);
	ck_assert(mkdir("folder", 0755) == 0 && mkdir("folder/more", 0755) == 0);
	make_file("folder/more/x", 5);
	make_text("low", "file /a data 644 0 0 /b\nfile /kernel/x86/microcode/m data 644 0 0");
	make_text("high", "file /a data 600 0 0\nfile /kernel/x86/microcode/m data 600 0 0");
	make_initramfs("base", "low");
	ck_assert_int_eq(merged_init(merged, SOURCES("base", "high", "folder")), 0);
	ck_assert_int_eq(plan(merged, &raw), 0);
}

START_TEST(early_files_go_to_the_front_and_a_linked_name_gets_a_guard)
{
	AUTO(merged) struct merged merged;
	AUTO_FREE char *text = NULL;

	plan_sample(&merged);
	text = outline(merged.plan);
	ck_assert_str_eq(text, "kernel kernel/x86 kernel/x86/microcode kernel/x86/microcode/m | "
			       "4 members | [a] a more more/x | ");
	ck_assert_int_eq(plan_check(merged.plan, merged.tree, &raw, &merged.err), 0);
}
END_TEST

START_TEST(what_a_later_layer_overrides_is_not_written)
{
	AUTO(merged) struct merged merged;
	AUTO_FREE char *text = NULL;

	make_text("low", "pipe /a 644 0 0\npipe /b 644 0 0");
	make_text("high", "pipe /a 600 0 0");
	make_initramfs("top", "high");
	ck_assert_int_eq(merged_init(&merged, SOURCES("low", "top")), 0);
	ck_assert_int_eq(plan(&merged, &raw), 0);
	text = outline(merged.plan);
	ck_assert_str_eq(text, "b | 3 members | ");
}
END_TEST

static const char *const mistakes[] = {
	"/a would not replace what has its name",
	"/ would not have each name of the source folders once",
	"/kernel/x86/microcode/m would not be that of the last source",
	"/b would be missing",
	"/kernel/x86/microcode/m would not be loaded early",
};

START_TEST(a_planners_mistake_is_an_error)
{
	struct plan_options options = { .codec = _i == 4 ? &codec_gzip : NULL };
	AUTO(merged) struct merged merged;
	struct part *parts;

	plan_sample(&merged);
	parts = merged.plan->parts.items;
	parts[2].first += _i == 0; /* no guard */
	parts[2].count -= _i <= 1; /* or no grafted file */
	if (_i == 2) {             /* no cut */
		parts[1].count += parts[1].first;
		parts[1].first = 0;
	}
	parts[1].count = _i == 3 ? 1 : parts[1].count;
	parts[0].stays_raw = false;
	ck_assert_int_lt(plan_check(merged.plan, merged.tree, &options, &merged.err), 0);
	ck_assert_pstr_eq(strstr(merged.err.message, mistakes[_i]), mistakes[_i]);
}
END_TEST

/* Through an earlier layer's symlink, an initramfs can clash with itself. That is warned of. */
static bool was_warned_of;

static int unpack_member(void *unpack, const struct cpio_member *member, struct error *err)
{
	struct unpack_step step;
	struct dentry *made;

	unpack_foresee(unpack, member, &step);
	ck_assert_msg(step.fault == UNPACK_FINE || was_warned_of, "%s %s", member->name,
		      unpack_fault_text(step.fault));
	return unpack_apply(unpack, member, &step, &made);
}

/* From its very bytes, with every entry and filler, which plan_check() does not go through. */
static char *describe_unpacked(struct plan *plan)
{
	AUTO(layout) struct layout *layout = NULL;
	AUTO(rootfs) struct rootfs fs;
	AUTO(unpack) struct unpack unpack = { .fs = &fs };
	struct error err = { 0 };
	struct cpio_input input;

	rootfs_init(&fs);
	ck_assert_int_eq(builtin_unpack(&fs), 0);
	ck_assert_int_eq(layout_new(plan, &(struct layout_options){ .align = 4 }, &layout, &err),
			 0);
	unpack.image = &layout->image;
	input = image_as_input(&layout->image);
	ck_assert_int_eq(
		cpio_walk(&input, &(struct cpio_visitor){ .member = unpack_member }, &unpack, &err),
		0);
	return describe_rootfs(&fs);
}

static bool plans_and_unpacks(int stack)
{
	AUTO_FREE char *wanted = NULL, *unpacked = NULL;
	AUTO(merged) struct merged merged;
	const char *sources[5] = { 0 };
	char names[4][2][32];

	for (size_t i = 0, count = 1 + random_below(4); i < count; i++) {
		snprintf(names[i][0], sizeof(names[i][0]), "%d-%zu", stack, i);
		snprintf(names[i][1], sizeof(names[i][1]), "%d-%zu.img", stack, i);
		make_colliding_folder(names[i][0]);
		make_initramfs(names[i][1], names[i][0]);
		sources[i] = names[i][random_below(2)];
	}
	if (merged_init(&merged, sources) < 0 || plan(&merged, &raw) < 0) {
		ck_assert_ptr_nonnull(strstr(merged.err.message, "remove one of the two"));
		return false;
	}
	ck_assert_msg(plan_check(merged.plan, merged.tree, &raw, &merged.err) == 0, "%s",
		      merged.err.message);
	was_warned_of = false;
	array_each(remark, &merged.plan->tree->stack->diagnostics.kept)
		was_warned_of |= !strstr(remark->message, "replaces a folder");
	unpacked = describe_unpacked(merged.plan);
	wanted = describe_rootfs(&merged.tree->fs);
	ck_assert_str_eq(unpacked, wanted);
	return true;
}

START_TEST(any_stack_unpacks_to_its_tree_or_is_refused_with_both_sources)
{
	int planned = 0;

	random_seed(_i);
	for (int stack = 0; stack < STACKS_A_SEED; stack++)
		planned += plans_and_unpacks(stack);
	ck_assert_int_gt(planned, STACKS_A_SEED / 3);
}
END_TEST

void add_plan_tests(TCase *tests)
{
	tcase_add_test(tests, early_files_go_to_the_front_and_a_linked_name_gets_a_guard);
	tcase_add_test(tests, what_a_later_layer_overrides_is_not_written);
	tcase_add_loop_test(tests, a_planners_mistake_is_an_error, 0, COUNT_OF(mistakes));
	tcase_add_loop_test(tests, any_stack_unpacks_to_its_tree_or_is_refused_with_both_sources, 0,
			    SEEDS);
}
