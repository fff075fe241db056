/* The patterns of --exclude or --only, as a set that is matched against names in the archive. */
#pragma once

#include "base/array.h"

struct globs;

/* NULL without memory. Any number of threads may match against the result. */
struct globs *globs_new(const string_array *patterns);
void globs_free(struct globs *globs);
DEFINE_AUTO(globs, globs_free)

/* Whether any pattern matches `path` itself. */
bool globs_match(struct globs *globs, const char *path, bool is_folder);
/* Whether any pattern matches `path`, which is shorter than PATH_MAX, or a folder above it. */
bool globs_match_whole(struct globs *globs, const char *path, bool is_folder);
/* Whether the pattern of that index has matched anything so far. */
bool globs_has_matched(const struct globs *globs, size_t index);
