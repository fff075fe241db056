/* A unified kernel image: a PE file that has an initramfs in its sections. */
#pragma once

#include "format/stream.h"

#define UKI_SECTIONS 2

struct uki_section {
	uint64_t offset, size;
};

/* Finds .ucode and .initrd, of which one may be empty. Messages do not name the file. */
int uki_find_sections(const struct cpio_input *file, struct uki_section sections[UKI_SECTIONS],
		      struct error *err);
