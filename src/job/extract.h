/* Writing a tree into a folder. No symlink in that folder is ever followed, and no file written
 * through. */
#pragma once

#include "tree/names.h"

struct extract_options {
	const char *folder; /* is made if it is missing */
	string_array only;  /* globs; with none, everything */
};

/* What could not be done for want of privilege. */
struct extract_skips {
	size_t devices, owners;
};

/* The view must have listed its names. */
int extract_view(const struct view *view, const struct extract_options *options,
		 struct extract_skips *skips, struct error *err);
