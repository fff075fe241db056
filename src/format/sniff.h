/* Telling what a file is by its first bytes, unpacked if they are compressed. */
#pragma once

#include "format/stream.h"

enum format {
	FORMAT_LIST, /* or nothing that is known */
	FORMAT_INITRAMFS,
	FORMAT_UKI,
	FORMAT_TAR,
	FORMAT_COMPRESSED_TAR,
	FORMAT_FOLDER, /* never from sniffing */
};

/* Fails, with what to do, for a known format that is no source. `label` is for that message. */
int sniff(const struct cpio_input *input, const char *label, enum format *format,
	  struct error *err);
