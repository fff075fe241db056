/*
 * A source that is one file with many in it: an initramfs, a UKI, a tar, or the index of an OCI
 * layout. Reading it is costly, so the result is immutable and reference-counted, and a mount
 * reuses it while the stamp holds.
 */
#pragma once

#include <stdatomic.h>

#include "image/remote.h"
#include "source/store.h"

#define CONTAINER_NAMES_MAX (256 * MIB)

/* What decides how a file is read, beside its path and stamp. */
struct container_key {
	const char *choice; /* or NULL */
	const char *folder; /* of an OCI layout, or NULL */
	struct owner owner; /* zeroed unless it is fixed */
	bool flattens;
};

/* The first member of each kind's own structure. */
struct container {
	atomic_uint references;
	enum format format;
	struct container_key key;
	bool is_container_image;
	void (*cleanup)(struct container *container); /* of what the kind adds to this structure */

	struct file_image file;
	struct remote *remote;          /* NULL unless it is a mounted archive */
	const struct image *whole;      /* that of `remote`, or else of `file` */
	struct store store;             /* empty unless its files are written anew */
	struct diagnostics diagnostics; /* kept for each load, which puts the label before them */
	struct arena arena;
};

void container_release(struct container *container);
DEFINE_AUTO(container, container_release)

/* Fails if `count` entries, or the names in its arena, are past the limits. */
int container_check_limits(const struct container *container, size_t count, struct error *err);
