/*
 * The folder in which a snapshot has a name: PLACE/.vcpio-reflink-RANDOM/SECRET. Nobody else can
 * list the outer folder, so only those whom the mount tells can find the inner one. Its mount
 * holds a lock on it, by which a sweep knows it from one that a killed mount left.
 */
#pragma once

#include "base/text.h"
#include "source/recipe.h"

struct snapshot_folder {
	char *path; /* of the inner folder */
	int place, outer, inner;
	char name[sizeof(SNAPSHOT_PREFIX) + RANDOM_DIGITS]; /* of the outer one */
};

int snapshot_folder_new(const char *place, bool admits_others, struct snapshot_folder **result,
			struct error *err);
/* Removes it from the disk too, with all that is in it. */
void snapshot_folder_free(struct snapshot_folder *folder);
DEFINE_AUTO(snapshot_folder, snapshot_folder_free)

/* Whether its path still leads to it. */
bool snapshot_folder_is_there(const struct snapshot_folder *folder);
/* Gives `name` to the open file, which has none, by one rename. Returns a negative errno. */
int snapshot_folder_put(const struct snapshot_folder *folder, int fd, const char *name);
/* Removes the folders in `place` that this user's killed mounts have left. */
void snapshot_folder_sweep(const char *place);
