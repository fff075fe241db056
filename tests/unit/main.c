#include "base/scope.h"
#include "unit.h"

#define TIMEOUT_SECONDS 60

int main(void)
{
	Suite *suite = suite_create("vcpio");
	TCase *tests = tcase_create("unit");
	SRunner *runner;
	int failed;

	tcase_set_timeout(tests, TIMEOUT_SECONDS);
	tcase_add_checked_fixture(tests, fixture_enter, fixture_leave);
	add_base_tests(tests);
	add_job_tests(tests);
	add_layout_tests(tests);
	add_list_tests(tests);
	add_manifest_tests(tests);
	add_merge_tests(tests);
	add_plan_tests(tests);
	add_source_file_tests(tests);
	add_resolve_tests(tests);
	add_walk_tests(tests);
	suite_add_tcase(suite, tests);
	runner = srunner_create(suite);
	srunner_run_all(runner, CK_ENV);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed > 0;
}
