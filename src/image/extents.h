/* Which parts of a file hold data, and where on the disk. */
#pragma once

#include "base/array.h"

struct extent {
	uint64_t offset, end;
	uint64_t physical; /* of `offset`, or of the whole extent if `is_encoded`; 0 if unknown */
	bool is_encoded, is_shared;
};

typedef ARRAY(struct extent) extent_array;

/*
 * Replaces `extents` with the written extents in a range, cut to it. Holes and unwritten extents
 * are the gaps. Writes back dirty pages first, as a clone would. Returns a negative errno.
 */
int extents_map(int fd, uint64_t offset, uint64_t end, extent_array *extents);

/*
 * As extents_map(), but it may leave out addresses. For Btrfs, whose SEEK_HOLE never takes a
 * preallocated range for data, and whose FIEMAP is slow: it finds out who shares each extent.
 */
int extents_map_quickly(int fd, uint64_t offset, uint64_t end, extent_array *extents);

/* Replaces `extents` with one for a range that is known to have no holes. */
int extents_assume_data(uint64_t offset, uint64_t end, extent_array *extents);

/* The space that a file takes. Where its filesystem does not tell, all of it is its own. */
struct space {
	uint64_t shared, exclusive;
};
int extents_count_space(int fd, struct space *space);

/* The first extent that ends beyond `offset`, or NULL. */
const struct extent *extents_from(const extent_array *extents, uint64_t offset);
