/* Writing a layout through a compressor, in the framing that the kernel reads. */
#pragma once

#include "copy/copy.h"
#include "plan/layout.h"

struct compression {
	const struct compressor *compressor; /* NULL for none */
	unsigned level;
};

/* NAME or NAME:LEVEL. */
int compression_parse(const char *text, struct compression *compression, struct error *err);

/* How the generators of images write what `codec` reads. */
struct compression compression_of(const struct codec *codec);
const struct codec *compression_codec(const struct compression *compression);

/*
 * Writes into `fd`, in order. Early files, base images that are compressed already and a bootconfig
 * stay as they are.
 */
int compress_write(const struct compression *compression, const struct layout *layout,
		   const struct copy_options *options, const char *label, int fd,
		   struct report *report, struct error *err);
