#include "boot/tail.h"

const struct image *tail_image(void)
{
	/* A trailer and NULs up to 512 bytes, through gzip -9n; then NULs up to a multiple of 4. */
	static const char bytes[] =
		"\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\x33\x30\x37\x30\x37\x30"
		"\x34\x20\x0e\x10\xab\x0e\x1d\x38\xc1\x18\x21\x41\x8e\x9e\x3e\xae"
		"\x41\x8a\x8a\x8a\x0c\xa3\x60\x50\x00\x00\xc7\x22\x8a\xc3\x00\x02"
		"\x00\x00\x00\x00";
	static struct memory_image tail;

	tail = memory_image_of(bytes, sizeof(bytes) - 1);
	return &tail.image;
}
