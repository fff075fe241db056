#pragma once

#include "layout/plan.h"

/* A part that has only the implied root, with mtime 0, in a codec that vcpio reads. */
struct part root_stream_part(const struct codec *codec);
