/* What stage asks of an image before it goes anywhere. */
#pragma once

#include "boot/stage.h"

int stage_check_image(const struct cpio_input *input, const char *label,
		      const struct stage_options *options, warn_fn warn, struct error *err);
/* For --strict. `state` tells what has become of the image. */
int stage_check_warnings(const char *label, const struct stage_options *options, const char *state,
			 struct error *err);
