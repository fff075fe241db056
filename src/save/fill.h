/* Putting an image's bytes into a descriptor, raw or compressed. */
#pragma once

#include "save/compress.h"
#include "save/permissions.h"

struct save_options {
	/* What the user asks for. */
	struct copy_options copy;
	struct mode_rule mode;
	struct compression compression;
	bool force, no_sync;
	bool strict;  /* a warning is a failure */
	bool dry_run; /* only report what would be done */

	/* What a job adds, in its own copy. */
	const struct target *model;  /* if set, its permissions are taken instead of `mode` */
	const struct layout *layout; /* of the image; needed only to compress it */
	const char *beside; /* what else needs room, for a message; NULL for the old file */
	bool counts_space;  /* report the file's own bytes, even if no spool is cloned */
	bool is_backdated;  /* the new file is older than any source, until it is dated */
	struct diagnostics *diagnostics;
};

struct fill {
	const struct image *image;
	const char *label;
	const struct save_options *options;
	struct report *report;
};

static inline bool fill_compresses(const struct fill *fill)
{
	return fill->options->compression.compressor != NULL;
}

/* Starts the report. With --reflink=always, fails if the file `fd` is not going to share. */
int fill_begin(const struct fill *fill, int fd, struct error *err);
/* Into a regular file, at offset `start`, which is also its position. */
int fill_file(const struct fill *fill, int fd, uint64_t start, struct error *err);
/* Writes nothing, but reports what fill_file() would do to `fd` if it did not compress. */
int fill_estimate(const struct fill *fill, int fd, struct error *err);
/* All that there is to saving into a device, a pipe or standard output. */
int fill_stream(const struct fill *fill, int fd, struct error *err);
/* Syncs `fd`, unless the options or its kind say that there is no need. */
int fill_sync(const struct fill *fill, int fd, struct error *err);
