/* Telling what a file is by its first bytes, unpacked if they are compressed. */
#pragma once

#include "image/image.h"

enum format {
	FORMAT_LIST, /* or nothing that is known */
	FORMAT_INITRAMFS,
	FORMAT_UKI,
	FORMAT_TAR,
	FORMAT_COMPRESSED_TAR,
	FORMAT_FOLDER, /* never from sniffing */
};

/* Fails, with what to do, for a known format that is no source. `label` is for that message. */
int sniff(const struct image *image, const char *label, enum format *format, struct error *err);
