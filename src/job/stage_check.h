/* What stage asks of an image before it goes anywhere. */
#pragma once

#include "save/stage.h"

int stage_check_image(const struct cpio_input *input, const char *label,
		      const struct save_options *save, const struct stage_options *options,
		      struct error *err);
/* Both are for --if-smaller: the first before the image is written, and the second after. */
int stage_check_size(const struct image *image, const char *label, struct error *err);
int stage_check_saving(const struct report *report, const struct stack *sources, const char *label,
		       struct error *err);
/* For --strict. `state` tells what has become of the image. */
int stage_check_warnings(const char *label, const struct stage_options *options, const char *state,
			 struct error *err);
