/* What the kernel would make of an image. */
#pragma once

#include "inspect/early.h"
#include "inspect/lsinitramfs.h"
#include "inspect/program.h"
#include "layout/plan.h"

/* The data of a regular file. */
struct content {
	uint64_t digest;
	uint64_t offset; /* in the image, unless `is_examined` */
	bool is_examined;
	struct program program;
};

/* What an image leaves behind. Must not be moved. */
struct unpacked {
	struct rootfs fs;
	bool has_explicit_root;
	struct table contents; /* by the address of the inode */
	struct early_files early;
	unsigned branch_filters; /* of all its xz segments */
	struct lsinitramfs lsinitramfs;
};

void unpacked_init(struct unpacked *unpacked);
void unpacked_cleanup(struct unpacked *unpacked);
const struct content *unpacked_content(const struct unpacked *unpacked, const struct inode *file);

/*
 * Unless `takes_digests`, raw data is read only where it has a checksum. A damaged image is a
 * failure, and not a finding.
 */
int verify_unpack(const struct cpio_input *input, bool takes_digests, struct unpacked *unpacked,
		  struct findings *findings, struct error *err);
/* Warns if /init is not going to run, and judges the xz filters by the machine that it is for. */
int verify_init(const struct cpio_input *input, struct unpacked *unpacked,
		struct findings *findings, struct error *err);
/* Whether a kernel for `machine`, which may be EM_NONE, has these filters. */
void verify_filters(unsigned branch_filters, unsigned machine, struct findings *findings);
/* Names each entry that is not the same in both, in the root or for the early reader. */
void verify_compare(const struct unpacked *actual, const struct unpacked *expected,
		    struct findings *findings);

/* Warns of all that the sources have and an archive cannot keep. */
void verify_sources(const struct plan *plan, struct findings *findings);
