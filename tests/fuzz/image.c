#include "image/image.h"
#include "fuzz.h"
#include "job/breakdown.h"
#include "tree/read.h"

static void tell(void *context, const struct finding *finding)
{
	assert(finding->name && *finding->message);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct memory_image image = memory_image_of((const char *)bytes, size);
	struct cpio_input input = image_as_input(&image.image);
	struct findings findings = { .tell = tell };
	AUTO(breakdown) struct breakdown breakdown = { 0 };
	AUTO(error) struct error err = { 0 };
	AUTO(unpacked) struct unpacked unpacked;

	unpacked_init(&unpacked);
	/* Half as verify does it, and half as stage does. */
	if (verify_unpack(&input, size / NEWC_ALIGN % 2, &unpacked, &findings, &err) < 0 ||
	    verify_init(&input, &unpacked, &findings, &err) < 0 ||
	    verify_scripts(&input, &unpacked, true, &findings, &err) < 0)
		return 0;
	lsinitramfs_finish(&unpacked.lsinitramfs, size, &findings);
	verify_compare(&unpacked, &unpacked, &findings);
	if (cpio_walk(&input, &breakdown_visitor, &breakdown, &err) < 0)
		return 0;
	breakdown_finish(&breakdown);
	assert(breakdown.data + breakdown.headers + breakdown.compressed + breakdown.bootconfig <=
	       size);
	return 0;
}
