/* Putting an image's bytes into a descriptor, raw or compressed. */
#pragma once

#include "save/compress.h"
#include "save/permissions.h"

struct save_options {
	struct copy_options copy;
	struct mode_rule mode;
	const struct target *model; /* if set, its permissions are taken instead of `mode` */
	struct compression compression;
	const struct layout *layout; /* of the image; needed only to compress or to stage it */
	const char *beside; /* what else needs room, for a message; NULL for the old file */
	bool force, no_sync;
	bool counts_space; /* the report has that in any case if blocks are shared with a spool */
	bool dry_run;      /* report what would be done */
	warn_fn warn;      /* may be NULL */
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
