/* Saving an image: what write, cp, stage and the drop-ins share. */
#pragma once

#include "publish/compress.h"
#include "publish/target.h"

#define MODE_PRIVATE 0600
#define MODE_PUBLIC 0644

struct mode_rule {
	bool is_given;
	mode_t mode;  /* if given */
	mode_t umask; /* otherwise */
};

mode_t mode_for(const struct mode_rule *rule, bool is_private);

struct save_options {
	struct copy_options copy;
	struct mode_rule mode;
	struct compression compression;
	const struct layout *layout; /* of the image; needed only to compress it */
	bool force, no_sync;
	bool dry_run; /* report what would be done */
	warn_fn warn;

	/* Optional: sees the bytes that the target is going to hold, and may refuse them. */
	int (*inspect)(void *context, const struct cpio_input *input, struct error *err);
	/* Optional: the last step before the target is replaced. */
	int (*before_commit)(void *context, struct error *err);
	void *context;
};

/* Fills in `report`. A file is replaced atomically, or left alone if it is right already. */
int image_save(const struct image *image, const struct target *target,
	       const struct save_options *options, struct report *report, struct error *err);
