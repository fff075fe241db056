/* What the first bytes of a file tell: its format and, for a UKI, where its initramfs lies. */
#pragma once

#include "format/stream.h"

enum format {
	FORMAT_LIST, /* or nothing that is known */
	FORMAT_INITRAMFS,
	FORMAT_UKI,
	FORMAT_TAR,
	FORMAT_COMPRESSED_TAR,
	/* These never come from sniffing. */
	FORMAT_FOLDER,
	FORMAT_LAYOUT, /* a folder that holds container images */
};

/* Looks through compression. Fails, naming `label` and a cure, for a format that is no source. */
int sniff(const struct cpio_input *input, const char *label, enum format *format,
	  struct error *err);

#define TAR_BLOCK 512

/* Whether the bytes begin with a tar header whose checksum is right. */
bool sniff_is_tar(const char *bytes, size_t size);

#define UKI_SECTIONS 2

struct uki_section {
	uint64_t offset, size;
};

/* Finds .ucode and .initrd, of which one may be empty. Messages do not name the file. */
int uki_find_sections(const struct cpio_input *file, struct uki_section sections[UKI_SECTIONS],
		      struct error *err);
