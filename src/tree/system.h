/* A tree, whether loaded or read, as a system in which programs start. For one thread. */
#pragma once

#include "deps/ld_cache.h"
#include "tree/tree.h"

struct tree_system {
	struct sources sources; /* first, for its operations */
	struct tree *tree;
	bool lacks_proc; /* as when the kernel starts /init */
	bool skips_libraries;
	bool examines_modules;

	struct table binaries, texts; /* by the address of the inode */
	struct ld_cache cache;
	string_array paths;
	bool is_listed;
	struct arena arena;
};

/* The flags may be set before it is first used. The list is of the tree as it is then. */
struct tree_system tree_system_of(struct tree *tree, struct error *err);
void tree_system_cleanup(struct tree_system *self);
