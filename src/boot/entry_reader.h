/* What a loader entry that is on the disk boots. */
#pragma once

#include "base/error.h"

/* As a boot loader names them, from the top of the filesystem. */
struct boot_pair {
	const char *kernel, *image;
};

enum entry_state {
	ENTRY_NONE,         /* there is none, or it has no initrd */
	ENTRY_FOREIGN,      /* another image */
	ENTRY_SAME_KERNEL,  /* this image, with this kernel */
	ENTRY_OTHER_KERNEL, /* this image, with another */
	ENTRY_UNREADABLE,
	ENTRY_INTERIM, /* this image by its interim name, as an interrupted run has left it */
};

enum entry_state entry_read_state(const char *path, const struct boot_pair *pair);
