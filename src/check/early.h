/* The files that the kernel's early reader finds: microcode and ACPI tables. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/table.h"
#include "check/findings.h"
#include "tree/unpack.h"

struct loaded_file {
	const char *name;
	uint64_t size, digest;
};

/* Zeroed to begin with. */
struct early_files {
	ARRAY(struct loaded_file *) files;
	bool is_over; /* the search ends at the first compressed byte */
	struct table by_name;
	struct table folders; /* the set of the hashes of their names */
	struct arena arena;
};

/* Whether the early reader gets to see the member. It needs no folders. */
bool early_reaches(const struct early_files *early, const struct cpio_member *member);
/*
 * Takes each member in turn, and warns of one that is not loaded as was meant. Sets *found if it
 * is the one that is loaded, and else to NULL. Returns 0 or -ENOMEM.
 */
int early_add(struct early_files *early, const struct cpio_member *member,
	      const struct unpack_step *step, struct loaded_file **found,
	      struct findings *findings);
const struct loaded_file *early_find(const struct early_files *early, const char *name);
/* Whether one of the files has this name, or lies in a folder of this name. */
bool early_has_path(const struct early_files *early, const char *path);
void early_files_cleanup(struct early_files *early);
