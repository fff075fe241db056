/*
 * Reading one version of a source file: open it, read or clone, then check. Bytes may be trusted
 * only once a later origin_check() has passed. All fail with -ECHANGED for another version.
 */
#pragma once

#include "base/error.h"
#include "cpio/stream.h"
#include "tree/stamp.h"

struct origin {
	const char *path; /* canonical, unless the file is open already */
	struct stamp stamp;
	int fd;          /* borrowed, or -1 to open `path` */
	bool steady;     /* it cannot change, as a snapshot cannot, so its stamp is not checked */
	bool is_mounted; /* an archive on a vcpio mount, which is steady too */
};

/* Returns a new descriptor. */
int origin_open(const struct origin *origin, struct error *err);
int origin_check(const struct origin *origin, int fd, struct error *err);
/* Explains a read that failed with `code`. */
int origin_fail(const struct origin *origin, int fd, int code, struct error *err);
/* Opens, reads and checks. */
int origin_read(const struct origin *origin, void *buffer, size_t size, uint64_t offset,
		struct error *err);

/* An open file as input to cpio_walk(). Borrows *fd. */
struct cpio_input cpio_input_of_file(const int *fd, uint64_t size);
