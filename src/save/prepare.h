/* Saving is prepare, then commit. This is what write, cp, stage and the drop-ins share. */
#pragma once

#include "save/compress.h"
#include "save/permissions.h"
#include "save/publish.h"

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
	const char *beside;   /* what else needs room, for a message; NULL for the old file */
	bool counts_space;    /* report the file's own bytes, even if no spool is cloned */
	bool insists_on_mode; /* fail where a private or given mode cannot be kept */
	bool is_backdated;    /* the new file is older than any source, until it is dated */
	struct diagnostics *diagnostics;
};

/* A file that is whole, on the disk and has its final permissions, but not yet its name. */
struct prepared {
	struct publish *file; /* to commit; NULL in a dry run, or if the old one is right */
	int fd; /* has the bytes that the target is going to hold; -1 in a dry run that has none */
	struct report report;
	bool can_link; /* of `file`, or of the one that a real run would make */
	uint64_t room; /* the free space that there was */
};

#define PREPARED_INIT                                                                              \
	{                                                                                          \
		.fd = -1                                                                           \
	}

/* Changes nothing at `target`, which is a file's, and must outlast `prepared`. */
int image_prepare(const struct image *image, const struct target *target,
		  const struct save_options *options, struct prepared *prepared, struct error *err);
/* The prepared bytes as an image, which borrows both arguments. */
struct file_image prepared_image(const struct prepared *prepared, const char *label);
void prepared_cleanup(struct prepared *prepared);

/* All that there is to saving into a device, a pipe or standard output. */
int image_stream(const struct image *image, const struct target *target,
		 const struct save_options *options, struct report *report, struct error *err);

/* Syncs `fd`, unless the options or its kind say that there is no need. */
int save_sync(const struct save_options *options, int fd, const char *label, struct error *err);

/* Fails with -ENOSPC. With `needs_more`, `needed` is only as far as the writing got. */
int error_no_room(struct error *err, const char *label, const char *beside, uint64_t needed,
		  bool needs_more, uint64_t room);
/* The bytes that can still be written on the filesystem of `fd`. */
uint64_t room_beside(int fd);
