/* The boot configuration that may end an image: text, its size, a checksum and a magic line. */
#pragma once

#include "cpio/stream.h"

/* Sets *offset to its start, or to the size of the image if there is none. */
int bootconfig_find(const struct cpio_input *input, uint64_t *offset, struct error *err);
