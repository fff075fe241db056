/* What the kernel would make of an image. */
#pragma once

#include "layout/plan.h"
#include "merge/unpack.h"

struct findings {
	warn_fn problem; /* something would be dropped, clobbered or different */
	warn_fn warning;
	size_t problems;
};

#define findings_add(findings, ...) ((findings)->problems++, (findings)->problem(__VA_ARGS__))

/* Unpacks into `fs`, with the digests of files if `reads_data`. A damaged image is an error. */
int verify_unpack(const struct cpio_input *input, bool reads_data, struct rootfs *fs,
		  struct findings *findings, struct error *err);
/* Warns if /init is not going to run. Its interpreter is known only if the data was read. */
void verify_init(struct rootfs *fs, struct findings *findings);
/* Names each entry that is not the same in both. */
void verify_compare(const struct rootfs *actual, const struct rootfs *expected,
		    struct findings *findings);
