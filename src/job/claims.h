/*
 * The files that a job is going to write or remove, held against each other and against all that it
 * reads. Files are told apart by device and inode, so no spelling and no link hides a clash.
 */
#pragma once

#include <sys/stat.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"
#include "image/archive.h"
#include "image/roles.h"
#include "tree/tree.h"

enum claim_kind {
	CLAIM_OUTPUT,
	CLAIM_STREAM, /* an output that is written into, and not replaced */
	CLAIM_BACKUP,
	CLAIM_INTERIM,
	CLAIM_DEPFILE,
	CLAIM_KERNEL,
	CLAIM_KEPT_KERNEL, /* it is there already, and only has to stay */
	CLAIM_OLD_KERNEL,
	CLAIM_ENTRY,
	CLAIM_ENTRY_FOLDER,
	CLAIM_EXTRACTED,
};

/* Zeroed to begin with. */
struct claims {
	ARRAY(struct claim) all;
	ARRAY(struct file_roles) files; /* one for each claim; zeroed if its file does not exist */
	struct arena arena;
};

/* Fails if an earlier claim has that path. */
int claims_add(struct claims *claims, enum claim_kind kind, const char *path, struct error *err);
/* For a file that is open, or whose name is known to be no other claim's. */
int claims_add_file(struct claims *claims, enum claim_kind kind, const char *label,
		    const struct stat *st, struct error *err);
void claims_cleanup(struct claims *claims);

/* For a file that the job reads apart from its sources. */
void claims_note_read(struct claims *claims, const struct stat *st, enum role role);
/*
 * Once the roles in `files` are filled in: fails if a file would be lost. Returns 1 if the output
 * is an initramfs among the sources, which is allowed since the archive then holds all of it.
 */
int claims_check(const struct claims *claims, struct error *err);
/* For a job whose result is printed into `fd`, and that reads a tree or an image; one is NULL. */
int claims_check_printing(int fd, const struct tree *tree, const struct archive *image,
			  struct error *err);

/*
 * Whether nothing would be lost with the file at `path`: there is none, it is empty, or it is what
 * an earlier run would have written there. Inside a source folder, such a file is no source.
 */
bool claim_is_spent(enum claim_kind kind, const char *path);
