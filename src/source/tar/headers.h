/*
 * What libarchive gets wrong, read from the bytes of an entry's headers. It ignores the values of a
 * global pax header, and takes the group's bits of the mode from an ACL, whatever its mask.
 */
#pragma once

#include "source/tar/reader.h"

enum pax_key {
	PAX_UID,
	PAX_GID,
	PAX_MTIME,
	PAX_KEYS,
};

struct pax_values {
	int64_t values[PAX_KEYS];
	bool has[PAX_KEYS];
	mode_t masked; /* the group's bits that the mask of an ACL takes away */
};

/* `bytes` begins with the entry's first header. `global` lasts from one entry to the next. */
void tar_headers_correct(const char *bytes, size_t size, struct pax_values *global,
			 struct tar_entry *entry);
