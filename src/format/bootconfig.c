#include "format/bootconfig.h"

#include <endian.h>
#include <string.h>

#include "format/newc.h"

#define MAGIC "#BOOTCONFIG\n"
#define MAGIC_SIZE (sizeof(MAGIC) - 1)
#define FOOTER_SIZE (2 * sizeof(uint32_t) + MAGIC_SIZE)
/* Boot loaders round an image up to 4 bytes, and the kernel allows for that. */
#define SLACK 3
#define TEXT_MAX 32767
#define CURE "; attach it again with bootconfig -a"

int bootconfig_find(const struct cpio_input *input, struct bootconfig *bootconfig,
		    struct error *err)
{
	char tail[FOOTER_SIZE + SLACK];
	const char *magic;
	uint64_t footer;
	uint32_t fields[2];
	int r;

	*bootconfig = (struct bootconfig){ .offset = input->size };
	if (input->size < sizeof(tail))
		return 0;
	r = input->read(input->context, tail, sizeof(tail), input->size - sizeof(tail), err);
	if (r < 0)
		return r;
	magic = memmem(tail + FOOTER_SIZE - MAGIC_SIZE, MAGIC_SIZE + SLACK, MAGIC, MAGIC_SIZE);
	if (!magic)
		return 0;
	footer = magic + MAGIC_SIZE - FOOTER_SIZE - tail;
	memcpy(fields, tail + footer, sizeof(fields));
	footer += input->size - sizeof(tail);
	bootconfig->size = le32toh(fields[0]);
	bootconfig->sum = le32toh(fields[1]);
	if (bootconfig->size > footer)
		return error_set(err, -EBADMSG,
				 "its bootconfig claims to be larger than the image" CURE);
	bootconfig->offset = footer - bootconfig->size;
	return 0;
}

int bootconfig_check(const struct cpio_input *input, const struct bootconfig *bootconfig,
		     struct error *err)
{
	char text[TEXT_MAX];
	int r = 0;

	if (bootconfig->size > TEXT_MAX)
		return error_set(
			err, -EBADMSG,
			"its bootconfig is over the kernel's limit of %d bytes; shorten it",
			TEXT_MAX);
	if (bootconfig->size > 0)
		r = input->read(input->context, text, bootconfig->size, bootconfig->offset, err);
	if (r == 0 && newc_sum(0, text, bootconfig->size) != bootconfig->sum)
		return error_set(err, -EBADMSG,
				 "its bootconfig has a wrong checksum or size, so the kernel takes "
				 "it for a damaged segment" CURE);
	return r;
}
