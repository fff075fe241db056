#pragma once

#include "plan/plan.h"

/* A part that has only the implied root, with mtime 0, in a codec that vcpio reads. */
struct part root_stream_part(const struct codec *codec);

/* Debian's unmkinitramfs fails on an image with nothing compressed, so stage ends one with this. */

/* An empty archive, gzipped. It lasts for good. */
const struct image *tail_image(void);
