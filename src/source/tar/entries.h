/* Unpacking the entries of tars into names, and their data into the container's store. */
#pragma once

#include "source/stack.h"
#include "source/tar/names.h"
#include "source/tar/reader.h"

/* Must not be moved. */
struct unpacker {
	struct container *container;
	const struct recipe *recipe;
	/* The tars are the layers of a container image, so their whiteouts are for each other. */
	bool is_image;
	bool stores_excluded;

	struct tar_names names;
	struct storer storer;
	removal_array removals; /* the whiteouts of a plain tar */
	bool misses_excluded; /* a hard link needs data that was not stored; reading has stopped */

	struct tar_reader *reader;
	struct range tar; /* the one in hand */
	size_t entries;
	uint64_t stored;
	struct error *err;
};

/* The members above the first gap are set. All tars are ranges of `tars`, which is complete. */
int unpacker_begin(struct unpacker *unpacker, const struct image *tars, struct arena *arena,
		   struct error *err);
/* Unpacks one more tar over the others. `options` lacks only its input. */
int unpacker_add(struct unpacker *unpacker, struct range tar, struct tar_options options);
void unpacker_cleanup(struct unpacker *unpacker);

/* Whether --exclude matches the name or a folder above it, or one of those is a whiteout. */
bool unpacker_excludes(const struct unpacker *unpacker, const char *path, bool is_folder);

#define TAR_FILE_TOO_LARGE "is 4 GiB or larger, which cpio cannot hold; exclude it"
