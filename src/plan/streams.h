/* Tiny compressed archives that are constants, so that no image depends on a compressor. */
#pragma once

#include "plan/plan.h"

/* A part that has only the implied root, with mtime 0, in a codec that vcpio reads. */
struct part root_stream_part(const struct codec *codec);

/* An empty gzipped archive, since Debian's unmkinitramfs fails if nothing is compressed. */
const struct image *tail_image(void);
