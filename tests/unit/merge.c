/* What sources mean together, before anything is decided about segments. */
#include <ftw.h>
#include <stdio.h>
#include <string.h>

#include "stacks.h"
#include "tree/rootfs.h"

#define SEEDS 10
#define STACKS_A_SEED 20
#define UCODE "kernel/x86/microcode/intel"

static const struct dentry *find(const struct merged *merged, const char *path)
{
	return rootfs_reach(&merged->tree->fs, path, strlen(path));
}

START_TEST(each_name_has_the_node_and_the_source_of_the_last_layer)
{
	AUTO(merged) struct merged merged;

	make_text("low", "pipe /kept 600 0 0\npipe /both 600 0 0\nslink /lib usr/lib 777 0 0\n");
	make_text("high", "\nsock /both 640 1 2\npipe /lib/x 644 0 0\n");
	ck_assert_int_eq(merged_init(&merged, SOURCES("low", "high")), 0);
	ck_assert_str_eq(find(&merged, "kept")->from.label, "low");
	ck_assert_uint_eq(find(&merged, "both")->inode->node->mode, S_IFSOCK | 0640);
	ck_assert_uint_eq(find(&merged, "both")->from.line, 2);
	ck_assert(dentry_is(find(&merged, "lib"), S_IFLNK));
	ck_assert_str_eq(find(&merged, "usr/lib/x")->from.label, "high");
}
END_TEST

START_TEST(names_that_meet_nothing_get_no_dentry_whichever_layer_comes_first)
{
	AUTO(merged) struct merged merged;
	char path[32];

	ck_assert(mkdir("large", 0755) == 0 && mkdir("small", 0755) == 0);
	make_file("small/7", 1);
	for (int i = 0; i < 100; i++) {
		snprintf(path, sizeof(path), "large/%d", i);
		make_file(path, 2);
	}
	ck_assert_int_eq(
		merged_init(&merged, _i ? SOURCES("large", "small") : SOURCES("small", "large")),
		0);
	ck_assert_uint_eq(merged.tree->fs.dentries.count, 1);
	ck_assert_uint_eq(merged.tree->fs.root_inode.children, 100);
	ck_assert_uint_eq(find(&merged, "7")->inode->node->size, _i ? 1 : 2);
}
END_TEST

START_TEST(the_last_layers_early_file_is_the_one_to_load)
{
	AUTO(merged) struct merged merged;

	make_file("old", 3);
	make_file("new", 4);
	make_text("low", "file /" UCODE " old 644 0 0");
	make_text("high", "file /" UCODE " new 644 0 0");
	make_initramfs("base", "low");
	ck_assert_int_eq(
		merged_init(&merged, _i ? SOURCES("base", "high") : SOURCES("high", "base")), 0);
	ck_assert_uint_eq(merged.tree->early.count, 1);
	ck_assert_uint_eq(merged.tree->early.items[0].node->size, _i ? 4 : 3);
	ck_assert(merged.tree->has_outdated_early == _i);
}
END_TEST

START_TEST(merging_allows_what_no_segment_can_do)
{
	AUTO(merged) struct merged merged;

	make_text("low", "pipe /etc/x 644 0 0");
	make_text("high", "pipe /etc 644 0 0");
	make_initramfs("base", "low");
	ck_assert_int_eq(merged_init(&merged, SOURCES("base", "high")), 0);
	ck_assert(dentry_is(find(&merged, "etc"), S_IFIFO));
	ck_assert_uint_eq(merged.tree->replacements.count, 1);
}
END_TEST

static FILE *list_out;

static int put_line(const char *path, const struct stat *st, int type, struct FTW *where)
{
	const char *name = strchr(path, '/');
	char target[PATH_MAX] = "";

	if (name && S_ISDIR(st->st_mode))
		fprintf(list_out, "dir %s", name);
	else if (S_ISREG(st->st_mode))
		fprintf(list_out, "file %s %s", name, path);
	else if (readlink(path, target, sizeof(target) - 1) > 0)
		fprintf(list_out, "slink %s %s", name, target);
	if (name)
		fprintf(list_out, " %o %u %u\n", st->st_mode & ALLPERMS, st->st_uid, st->st_gid);
	return 0;
}

static void make_list_of(const char *path, const char *folder)
{
	list_out = fopen(path, "w");
	fputs("#\n", list_out);
	ck_assert_int_eq(nftw(folder, put_line, 8, FTW_PHYS), 0);
	fclose(list_out);
}

/* NULL if they are refused. */
static char *describe_merged(const char *const *sources)
{
	AUTO(merged) struct merged merged;

	return merged_init(&merged, sources) == 0 ? describe_rootfs(&merged.tree->fs) : NULL;
}

/* A list is merged name by name, so this holds grafts to the plain rules. */
START_TEST(a_folder_means_what_a_list_of_its_names_does_and_so_does_a_first_initramfs)
{
	int merged = 0;

	random_seed(_i);
	for (int stack = 0; stack < STACKS_A_SEED; stack++) {
		AUTO_FREE char *folders = NULL, *lists = NULL, *on_base = NULL;
		char names[6][32];

		for (int i = 0; i < 3; i++) {
			snprintf(names[i], sizeof(names[i]), "%d-%d", stack, i);
			snprintf(names[i + 3], sizeof(names[i]), "%d-%d.list", stack, i);
			make_colliding_folder(names[i]);
			make_list_of(names[i + 3], names[i]);
		}
		make_initramfs("base", names[0]);
		folders = describe_merged(SOURCES(names[0], names[1], names[2]));
		lists = describe_merged(SOURCES(names[3], names[4], names[5]));
		on_base = describe_merged(SOURCES("base", names[1], names[2]));
		/* Where names of one source meet through symlinks, the order decides which is
		 * refused. */
		if (folders && lists)
			ck_assert_pstr_eq(folders, lists);
		ck_assert_pstr_eq(folders, on_base);
		merged += lists != NULL;
	}
	ck_assert_int_gt(merged, STACKS_A_SEED / 2);
}
END_TEST

void add_merge_tests(TCase *tests)
{
	tcase_add_test(tests, each_name_has_the_node_and_the_source_of_the_last_layer);
	tcase_add_loop_test(
		tests, names_that_meet_nothing_get_no_dentry_whichever_layer_comes_first, 0, 2);
	tcase_add_loop_test(tests, the_last_layers_early_file_is_the_one_to_load, 0, 2);
	tcase_add_test(tests, merging_allows_what_no_segment_can_do);
	tcase_add_loop_test(
		tests, a_folder_means_what_a_list_of_its_names_does_and_so_does_a_first_initramfs,
		0, SEEDS);
}
