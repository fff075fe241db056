#include "cpio/bootconfig.h"

#include <endian.h>
#include <string.h>

#define MAGIC "#BOOTCONFIG\n"
#define MAGIC_SIZE (sizeof(MAGIC) - 1)
#define FOOTER_SIZE (2 * sizeof(uint32_t) + MAGIC_SIZE)
/* Boot loaders round an image up to 4 bytes, and the kernel allows for that. */
#define SLACK 3

int bootconfig_find(const struct cpio_input *input, uint64_t *offset, struct error *err)
{
	char tail[FOOTER_SIZE + SLACK];
	const char *magic;
	uint64_t footer;
	uint32_t size;
	int r;

	*offset = input->size;
	if (input->size < sizeof(tail))
		return 0;
	r = input->read(input->context, tail, sizeof(tail), input->size - sizeof(tail), err);
	if (r < 0)
		return r;
	magic = memmem(tail + FOOTER_SIZE - MAGIC_SIZE, MAGIC_SIZE + SLACK, MAGIC, MAGIC_SIZE);
	if (!magic)
		return 0;
	footer = magic + MAGIC_SIZE - FOOTER_SIZE - tail;
	memcpy(&size, tail + footer, sizeof(size));
	footer += input->size - sizeof(tail);
	if (le32toh(size) > footer)
		return error_set(err, -EBADMSG,
				 "its bootconfig claims to be larger than the image");
	*offset = footer - le32toh(size);
	return 0;
}
