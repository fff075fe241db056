/* Proving that a file holds an image already. */
#pragma once

#include "copy/copy.h"

struct comparison {
	const char *label;
	int fd;
	int scratch; /* a writable file beside it, to ask whether a new copy would share more */
	bool wants_no_sharing;
};

/*
 * Returns 1 if each range is the source's own extent, or compares equal where a new copy could
 * not share it either; `report` then says which. Returns 0 at the first difference.
 */
int compare_holds(const struct comparison *comparison, const struct image *image,
		  const struct copy_options *options, struct report *report, struct error *err);
/* Only the bytes count. What cannot be read is different. */
bool compare_is_equal(int fd, const struct image *image);
