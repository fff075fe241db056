/* One run of stage: what stage.c decides, files.c prepares and commit.c commits. */
#pragma once

#include "boot/kernel.h"
#include "boot/stage.h"
#include "boot/transaction.h"
#include "remote/archive.h"

struct staged_file {
	char *path;
	struct target target;
	struct prepared prepared;
};

#define STAGED_FILE_INIT                                                                           \
	{                                                                                          \
		.target = TARGET_INIT, .prepared = PREPARED_INIT                                   \
	}

/* Must not be moved. */
struct stager {
	const struct image *source;
	const struct save_options *save;
	const struct stage_options *options;
	struct stage_outcome *outcome;
	struct error *err;

	char *folder_path;
	int folder;
	struct temporary turn;
	int turn_fd;
	struct transaction transaction;

	struct archive kernel_source;
	struct kernel_place kernel_place;
	struct loader_entry loader_entry;

	struct staged_file image, backup, kernel, entry;
	/* On a detour, `image` is committed to interim.target, and interim.prepared to its own. */
	bool takes_detour;
	struct staged_file interim, interim_entry;
};

/* Finds file->target. With a NULL `path`, which it takes, it fails for want of memory. */
int staged_file_find(struct staged_file *file, char *path, struct error *err);
void staged_file_cleanup(struct staged_file *file);

/* Prepares and checks every file, and fills in the outcome. */
int stager_prepare(struct stager *stager);
/* The copy of the new image that a detour needs where a file can have only one name. */
int stager_prepare_copy(struct stager *stager, const struct target *model);

int stager_commit(struct stager *stager);
