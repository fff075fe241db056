/* Whether the kernel would unpack an image whole, and whether the result would boot. */
#pragma once

#include "check/lsinitramfs.h"
#include "tree/tree.h"

/* Whether /init would start, from the worst to the best. */
enum init_state {
	INIT_MISSING,
	INIT_FAULTY, /* something has that name, but would not start */
	INIT_SOUND,
};

/* The code of every diagnostic about the boot scripts of initramfs-tools. */
#define CODE_BOOT_SCRIPT "boot-script"

/* The caller sets the first five members, and zeroes the rest. */
struct check {
	struct diagnostics *diagnostics; /* an error means that something is lost in unpacking */
	bool takes_digests;              /* so that the tree can be compared */
	bool minds_disabled_scripts;     /* those that are neither executable nor in their ORDER */
	bool checks_all;                 /* every program and module, and not only what boots */
	const char *init_path;           /* what rdinit= names in place of /init, or NULL */

	struct tree *tree;
	enum init_state init;
	unsigned machine;        /* that /init is for, or EM_NONE */
	unsigned branch_filters; /* of all xz segments */
	bool lacks_trailer;      /* so far */
	bool has_checksums, has_large_file;
	bool has_boot_scripts; /* /init is that of initramfs-tools */
	struct lsinitramfs lsinitramfs;
};

/* Reads the image and applies every rule. A damaged image is a failure, and not a diagnostic. */
int check_image(struct check *check, const struct cpio_input *input, struct error *err);
void check_cleanup(struct check *check);

static inline const char *check_init_path(const struct check *check)
{
	return check->init_path ?: "/init";
}

/* The rules that have a file of their own. */

int check_init(struct check *check, struct error *err);
/* What check_init() says if nothing at the absolute `path` can be run. */
void check_note_no_init(struct diagnostics *sink, const char *path);
int check_programs(struct check *check, struct error *err);
int check_modules(struct check *check, struct error *err);
int check_scripts(struct check *check, struct error *err);
/* Warns if the boot script at `path` would not start when a shell runs it. */
int check_script_starts(struct check *check, const char *path, struct error *err);
