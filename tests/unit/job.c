/* Whole jobs, called as the commands call them. */
#include <fcntl.h>
#include <stdio.h>

#include "base/io.h"
#include "job/job.h"
#include "stacks.h"

static char *read_text(const char *path)
{
	byte_array text = { 0 };

	ck_assert_int_eq(io_read_file(path, &text), 0);
	return text.items;
}

static void make_tree(void)
{
	ck_assert_int_eq(mkdir("tree", 0755), 0);
	make_text("tree/init", "#!/bin/sh\n");
	make_text("list", "pipe /fifo 644 0 0\n");
}

static enum outcome_state save(const struct request *request, struct error *err)
{
	AUTO(outcome) struct outcome outcome = { 0 };
	int r = job_save(request, &silent_env, &outcome, err);

	ck_assert((r < 0) == (outcome.state == OUTCOME_REFUSED));
	return outcome.state;
}

static bool has_file(const char *image, const char *name)
{
	struct request request = request_of(SOURCES(image));
	AUTO_CLOSE int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
	AUTO(error) struct error err = { 0 };

	request.rules.flattens = true;
	return job_cat(&request, name, null, &silent_env, &err) == 0;
}

START_TEST(a_second_save_is_unchanged_and_no_save_changes_its_request)
{
	struct request request = request_of(SOURCES("tree", "list"));
	unsigned char before[sizeof(request)];
	struct error err = { 0 };

	make_tree();
	request.output = "out";
	memcpy(before, &request, sizeof(request));
	ck_assert_int_eq(save(&request, &err), OUTCOME_SAVED);
	ck_assert_int_eq(save(&request, &err), OUTCOME_UNCHANGED);
	ck_assert_mem_eq(before, &request, sizeof(request));
	ck_assert(has_file("out", "init"));
}
END_TEST

START_TEST(an_output_that_is_read_is_refused_with_the_code_of_a_clash)
{
	static const char *const outputs[] = { "list", "tree/init", "tree/../list" };
	struct request request = request_of(SOURCES("tree", "list"));
	AUTO_FREE char *before = NULL, *after = NULL;
	AUTO(error) struct error err = { 0 };

	make_tree();
	request.output = outputs[_i];
	before = read_text(request.output);
	ck_assert_int_eq(save(&request, &err), OUTCOME_REFUSED);
	ck_assert_str_eq(diagnostic_of(&err).code, "clash");
	after = read_text(request.output);
	ck_assert_str_eq(after, before);
}
END_TEST

/* As a program that takes no turn would. The warning of the missing /init comes before the commit.
 */
static void replace_image_once(void *is_done, const struct diagnostic *diagnostic)
{
	if (!*(bool *)is_done)
		ck_assert_int_eq(rename("other", "image"), 0);
	*(bool *)is_done = true;
}

/* The first attempt finds that the overlay adds nothing. The second must not take that on trust. */
START_TEST(a_retry_in_place_has_the_overlay_that_the_first_attempt_had_dropped)
{
	struct request both = request_of(SOURCES("base", "overlay"));
	struct request request = request_of(SOURCES("image", "overlay"));
	AUTO(outcome) struct outcome outcome = { 0 };
	struct error err = { 0 };
	bool is_replaced = false;
	struct diagnostics sink = { .tell = replace_image_once, .context = &is_replaced };

	ck_assert_int_eq(mkdir("base", 0755) | mkdir("overlay", 0755), 0);

	make_text("overlay/added", "x");
	both.output = request.output = "image";
	ck_assert_int_eq(save(&both, &err), OUTCOME_SAVED);
	make_text("base/theirs", "x");
	make_initramfs("other", "base");
	request.stages = request.save.force = true;
	request.stage.freeze = FREEZE_NEVER;

	ck_assert_int_eq(job_save(&request, &(struct env){ .diagnostics = &sink }, &outcome, &err),
			 0);
	ck_assert(is_replaced && has_file("image", "theirs") && has_file("image", "added"));
}
END_TEST

START_TEST(verify_gives_each_difference_as_a_diagnostic_with_its_name)
{
	AUTO(diagnostics) struct diagnostics sink = { .keeps = true };
	struct request request = request_of(SOURCES("tree"));
	struct error err = { 0 };

	make_tree();
	make_initramfs("image", "tree");
	make_text("tree/extra", "");
	request.archive = "image";
	ck_assert_int_eq(job_verify(&request, &(struct env){ .diagnostics = &sink }, &err), 0);
	ck_assert_uint_eq(sink.counts[SEVERITY_ERROR], 1);
	ck_assert_str_eq(array_last(&sink.kept)->code, "differs");
	ck_assert_str_eq(array_last(&sink.kept)->name, "extra");
}
END_TEST

START_TEST(restaging_without_sharing_packs_only_if_there_is_something_to_add)
{
	struct request request = request_of(SOURCES("image"));
	struct restage_request restage = { .shares = true,
					   .obstacle = "a loader copies it",
					   .overlays = request_of(SOURCES("tree")).sources };
	struct restage_outcome result = { 0 };
	struct error err = { 0 };

	make_tree();
	make_initramfs("image", "list");
	request.output = "image";
	request.stages = true;
	request.stage.freeze = FREEZE_NEVER;
	restage.overlays.count = _i;
	ck_assert_int_eq(job_restage(&request, &restage, &silent_env, &result, &err), 0);
	ck_assert_int_eq(result.outcome.state, _i ? OUTCOME_SAVED : OUTCOME_REFUSED);
	ck_assert_str_eq(result.obstacle, "a loader copies it");
	ck_assert(has_file("image", "init") == _i);
	outcome_cleanup(&result.outcome);
	free(result.obstacle);
}
END_TEST

void add_job_tests(TCase *tests)
{
	tcase_add_test(tests, a_second_save_is_unchanged_and_no_save_changes_its_request);
	tcase_add_loop_test(tests, an_output_that_is_read_is_refused_with_the_code_of_a_clash, 0,
			    3);
	tcase_add_test(tests, a_retry_in_place_has_the_overlay_that_the_first_attempt_had_dropped);
	tcase_add_test(tests, verify_gives_each_difference_as_a_diagnostic_with_its_name);
	tcase_add_loop_test(
		tests, restaging_without_sharing_packs_only_if_there_is_something_to_add, 0, 2);
}
