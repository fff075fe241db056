#pragma once

#include <check.h>

#include "job/job.h"

void add_base_tests(TCase *tests);
void add_job_tests(TCase *tests);
void add_layout_tests(TCase *tests);
void add_list_tests(TCase *tests);
void add_manifest_tests(TCase *tests);
void add_merge_tests(TCase *tests);
void add_plan_tests(TCase *tests);
void add_source_file_tests(TCase *tests);
void add_resolve_tests(TCase *tests);
void add_walk_tests(TCase *tests);

/* Each test runs in an empty folder of its own. */
void fixture_enter(void);
void fixture_leave(void);

/* Seeded, and the same everywhere. */
void random_seed(uint64_t seed);
uint64_t random_below(uint64_t limit);

#define SOURCES(...) ((const char *const[]){ __VA_ARGS__, NULL })
/* For a raw archive with no padding, which is not synced. Borrows `sources`, which end with NULL.
 */
struct request request_of(const char *const *sources);
extern const struct env silent_env;

void make_file(const char *path, size_t size);
/* Makes ./tree, with sizes and names that lie around the limits. */
void make_random_tree(void);
struct layout *plan_tree(uint32_t align);
char *read_whole(const struct image *image);
