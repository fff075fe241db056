/* An image has a hole wherever one of its files has. */
#pragma once

#include "image/image.h"

/* Moves *offset as SEEK_DATA or SEEK_HOLE would; -ENXIO if no data is left. */
int image_seek(const struct image *image, uint64_t *offset, int whence, struct error *err);
