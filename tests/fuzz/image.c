#include "image/image.h"
#include "fuzz.h"
#include "inspect/breakdown.h"
#include "inspect/verify.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct memory_image image = memory_image_of((const char *)bytes, size);
	struct cpio_input input = image_as_input(&image.image);
	struct findings findings = { .problem = ignore, .warning = ignore };
	AUTO(breakdown) struct breakdown breakdown = { 0 };
	AUTO(error) struct error err = { 0 };
	AUTO(rootfs) struct rootfs fs;

	rootfs_init(&fs);
	if (verify_unpack(&input, true, &fs, &findings, &err) < 0)
		return 0;
	verify_init(&fs, &findings);
	verify_compare(&fs, &fs, &findings);
	if (cpio_walk(&input, &breakdown_visitor, &breakdown, &err) == 0)
		assert(breakdown.data + breakdown.headers + breakdown.compressed +
			       breakdown.bootconfig <=
		       size);
	return 0;
}
