/* A run of slices that one worker copies, with their files open together. */
#pragma once

#include "base/arena.h"
#include "image/image.h"

#define BATCH_SIZE_MAX (32 * MIB)
#define BATCH_FILES_MAX 32

struct batch_item {
	struct slice slice; /* its strings belong to the batch */
	int fd;
};

/* Zeroed to begin with. */
struct batch {
	ARRAY(struct batch_item) items;
	uint64_t offset, end;
	struct arena arena;
};

/* Takes the slices from `offset` on: to `end`, or fewer if they are many or in over `files` files.
 */
int batch_fill(struct batch *batch, const struct image *image, uint64_t offset, uint64_t end,
	       size_t files, struct error *err);
/* Opens each file, or else its spare. */
int batch_open(struct batch *batch, struct error *err);
int batch_check(const struct batch *batch, struct error *err);
/* Closes the files and turns to their spares; false if none has one. */
bool batch_fall_back(struct batch *batch);
void batch_close(struct batch *batch);
void batch_cleanup(struct batch *batch);
