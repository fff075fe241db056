/*
 * A snapshot is a real file with the bytes of one generation, which shares the sources' blocks.
 * --pin reads from one that never gets a name; reflink/ leads to one that does.
 */
#pragma once

#include "copy/copy.h"
#include "copy/survey.h"

enum snapshot_use {
	SNAPSHOT_FOR_PIN,
	SNAPSHOT_TO_NAME,
};

/* What a snapshot in some folder would come to. */
struct snapshot_trial {
	int error; /* a negative errno if none can be made there */
	struct survey survey;
};

static inline bool trial_shares(const struct snapshot_trial *trial)
{
	return trial->error == 0 &&
	       (trial->survey.shareable > 0 || trial->survey.reason == REASON_NONE);
}

static inline bool trial_met_full_disk(const struct snapshot_trial *trial)
{
	return trial->error == -ENOSPC || trial->error == -EDQUOT;
}

struct snapshot_trial snapshot_try(const struct image *image, const char *folder,
				   enum snapshot_use use);
/* Returns a descriptor for a whole snapshot, still without a name. */
int snapshot_take(const struct image *image, const char *folder, enum snapshot_use use,
		  const struct copy_options *options, struct error *err);
