/* Making the names of an extracted tree. Each is reached through no symlink, and is a new inode. */
#pragma once

#include <stdatomic.h>

#include "tree/tree.h"

struct destination {
	const char *label;
	int root;
	atomic_size_t skipped_devices, skipped_owners;
};

/* One for each thread. */
struct maker {
	struct destination *destination;
	const struct tree_name *folder_name; /* of `folder`, the last one that it worked in */
	int folder;
	struct error *err;
};

struct maker maker_for(struct destination *destination, struct error *err);
void maker_cleanup(struct maker *maker);

bool maker_has_folder(struct maker *maker, const struct tree_name *name);
/* A folder that is there already stays. It is writable until maker_finish_folder(). */
int maker_make_folder(struct maker *maker, const struct tree_name *name);
int maker_finish_folder(struct maker *maker, const struct tree_name *name);
/* Makes anything but a folder. What has the name is replaced once the new file is whole. */
int maker_make_file(struct maker *maker, const struct tree_name *name);
int maker_make_link(struct maker *maker, const struct tree_name *name,
		    const struct tree_name *made);
