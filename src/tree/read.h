/* What the kernel would make of an image. */
#pragma once

#include "check/early.h"
#include "check/lsinitramfs.h"
#include "deps/program.h"
#include "plan/plan.h"

/* The data of a regular file. */
struct content {
	uint64_t digest;
	uint64_t offset; /* in the image, unless `is_examined` */
	bool is_examined;
	struct program program;
	const char *text; /* its first piece, if it is examined and verify_wants_text() */
	/* One of these is set if it is examined and unpacked_system_wants() it. */
	const struct dynamic *dynamic;
	const char *whole;
};

/* From the worst to the best. */
enum init_state {
	INIT_MISSING,
	INIT_FAULTY,
	INIT_SOUND,
};

/* What an image leaves behind. Must not be moved. */
struct unpacked {
	struct rootfs fs;
	bool has_explicit_root;
	struct table contents; /* by the address of the inode */
	struct early_files early;
	unsigned branch_filters; /* of all its xz segments */
	struct lsinitramfs lsinitramfs;
	bool lacks_libelf;
	enum init_state init; /* verify_init() sets it */
};

void unpacked_init(struct unpacked *unpacked);
void unpacked_cleanup(struct unpacked *unpacked);
struct content *unpacked_content(const struct unpacked *unpacked, const struct inode *file);
/* The regular file that `path` leads to, through any symlinks, or NULL. */
const struct inode *unpacked_find_file(struct unpacked *unpacked, const char *path);
/* What the kernel makes of a regular file; as program_examine(). */
int unpacked_examine(const struct cpio_input *input, const struct unpacked *unpacked,
		     const struct inode *file, struct program *program, char interpreter[PATH_MAX],
		     struct error *err);

/*
 * Unless `takes_digests`, raw data is read only where it has a checksum. A damaged image is a
 * failure, and not a finding.
 */
int verify_unpack(const struct cpio_input *input, bool takes_digests, struct unpacked *unpacked,
		  struct findings *findings, struct error *err);
/* Warns if /init is not going to run, and judges the xz filters by the machine that it is for. */
int verify_init(const struct cpio_input *input, struct unpacked *unpacked,
		struct findings *findings, struct error *err);
/* Warns if the program at `path` would not start when a shell runs it. */
int verify_command(const struct cpio_input *input, struct unpacked *unpacked, const char *path,
		   struct findings *findings, struct error *err);
/*
 * If /init is that of initramfs-tools, warns of boot scripts that it would panic on or never run.
 * Unless `minds_disabled`, one that is neither executable nor in its ORDER is taken to be turned
 * off.
 */
int verify_scripts(const struct cpio_input *input, struct unpacked *unpacked, bool minds_disabled,
		   struct findings *findings, struct error *err);
/* Whether verify_scripts() may have to read a file of that name. */
bool verify_wants_text(const char *name);
/* Whether a kernel for `machine`, which may be EM_NONE, has these filters. */
void verify_filters(unsigned branch_filters, unsigned machine, struct findings *findings);
/* Names each entry that is not the same in both, in the root or for the early reader. */
void verify_compare(const struct unpacked *actual, const struct unpacked *expected,
		    struct findings *findings);

/* Warns of all that the sources have and an archive cannot keep. */
void verify_sources(const struct plan *plan, struct findings *findings);
