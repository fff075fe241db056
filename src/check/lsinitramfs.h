/*
 * Whether Debian 12's lsinitramfs and unmkinitramfs can read an image. They step over the raw
 * archives at its start, and then give all the rest to the first decompressor that accepts it.
 */
#pragma once

#include "base/diagnostics.h"
#include "format/walk.h"

/* Zeroed to begin with. */
struct lsinitramfs {
	const struct codec *first; /* of the first compressed segment */
	uint64_t end;              /* of the last segment */
	unsigned refusers;         /* a bit for each decompressor that has failed */
	bool mixes, has_late_raw, has_bootconfig;
	bool misses_members; /* it stops at the first trailer in compressed data, with no error */
	bool raw_is_open, packed_is_closed; /* by a trailer */
};

/* These take what a walk of the image finds, in its order. */
void lsinitramfs_add_member(struct lsinitramfs *state, const struct cpio_member *member);
void lsinitramfs_add_segment(struct lsinitramfs *state, const struct cpio_segment *segment);

/* Returns whether lsinitramfs can read the image, and otherwise warns, with the cure. */
bool lsinitramfs_finish(struct lsinitramfs *state, uint64_t size, struct diagnostics *sink);
