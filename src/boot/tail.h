/* Debian's unmkinitramfs fails on an image with nothing compressed, so stage ends one with this. */
#pragma once

#include "image/image.h"

/* An empty archive, gzipped. It lasts for good. */
const struct image *tail_image(void);
