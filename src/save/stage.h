/*
 * Putting an image where a boot loader will read it. Every file is prepared and checked before any
 * is committed; commit.c has the order of that.
 */
#pragma once

#include "save/loader_entry.h"
#include "save/prepare.h"
#include "save/transaction.h"

struct stage_options {
	uint64_t max_size; /* 0 for none */
	bool keeps_backup;
	bool only_if_smaller;   /* than the images among the sources, and small enough for GRUB */
	string_array replaced;  /* the new image has to start as well as these */
	bool suits_lsinitramfs; /* warn if that cannot list the image */
	warn_fn note;           /* for what is worth knowing, but no fault of the image */
	/* If set, a warning is a failure. It counts them all, those about the sources too. */
	size_t (*count_warnings)(void);
	enum freeze freeze;
	struct loader_entry_request entry; /* if its kernel is set */
};

enum stage_file {
	STAGE_BACKUP,
	STAGE_KERNEL,
	STAGE_ENTRY,
	STAGE_FILES,
};

/* What was done beside the image or, in a dry run, would be. */
struct stage_outcome {
	struct {
		char *path; /* NULL if there is no such file */
		struct report report;
	} files[STAGE_FILES];
	uint64_t interim_bytes; /* needed for a moment, beyond what these and the image take */
	uint64_t room;          /* the free space that there was */
	bool flushed;
};

int stage_image(const struct image *image, const struct target *target,
		const struct save_options *save, const struct stage_options *options,
		struct report *report, struct stage_outcome *outcome, struct error *err);
void stage_outcome_cleanup(struct stage_outcome *outcome);
