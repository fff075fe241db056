/*
 * A snapshot is a real file with the bytes of one generation, which shares the sources' blocks.
 * --pin reads from one that never gets a name; reflink/ leads to one that does.
 */
#pragma once

#include "base/text.h"
#include "copy/copy.h"
#include "copy/survey.h"
#include "plan/layout.h"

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
/* Returns a descriptor for a whole snapshot, which can be given a name. */
int snapshot_take(const struct image *image, const char *folder, const struct copy_options *options,
		  struct error *err);

struct place_request {
	enum snapshot_use use;
	const char *given;     /* canonical; NULL to look above the sources, and then in /var/tmp */
	const char *preferred; /* is tried before any other; or NULL */
	bool is_for_all;       /* prefer a folder that every user can reach */
};

struct snapshot_place {
	char path[PATH_MAX]; /* canonical */
	struct snapshot_trial trial;
};

/* Finds the best folder for snapshots. Its trial may still say that it is of no use. */
void snapshot_place_find(const struct image *image, const struct stack *stack,
			 const struct place_request *request, struct snapshot_place *place);
/* Removes what killed mounts have left wherever snapshots could go. Writes nothing else. */
void snapshot_place_sweep(const struct stack *stack, const char *given);

/* How all the archives of one mount choose the place for their pins. */
struct pin_rules {
	const char *given; /* the canonical --pin-dir, or NULL */
	struct diagnostics *diagnostics;
	atomic_bool has_warned;
};

/* For --pin: fails if the place is of no use, and warns once if snapshots will be copies. */
int snapshot_place_for_pins(const struct layout *layout, struct pin_rules *rules,
			    struct snapshot_place *place, struct error *err);
/* What can be told of a --pin-dir before there is any archive. */
int snapshot_place_check_given(const char *given, struct error *err);

/* A raw archive that no change of a source reaches. Must not be moved. */
struct pin {
	struct joined_image joined; /* empty until it is taken */
	struct file_image
		snapshot; /* has the data that could change, at its offsets in the archive */
};

#define PIN_INIT                                                                                   \
	{                                                                                          \
		.snapshot.source.fd = -1                                                           \
	}

/* Borrows the layout. `folder` may be NULL, for where the rules say. */
int pin_take(struct pin *pin, const struct layout *layout, const char *folder,
	     struct pin_rules *rules, const struct copy_options *options, struct error *err);
/* Leaves it as PIN_INIT has it. */
void pin_cleanup(struct pin *pin);
