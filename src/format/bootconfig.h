/* The boot configuration that may end an image: text, its size, a checksum and a magic line. */
#pragma once

#include "format/stream.h"

struct bootconfig {
	uint64_t offset;    /* the size of the image if there is none */
	uint32_t size, sum; /* of the text, according to the footer */
};

int bootconfig_find(const struct cpio_input *input, struct bootconfig *bootconfig,
		    struct error *err);
/* Fails with -EBADMSG where the kernel would leave it in the image, and then fail to unpack it. */
int bootconfig_check(const struct cpio_input *input, const struct bootconfig *bootconfig,
		     struct error *err);
