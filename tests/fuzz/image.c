#include "check/check.h"
#include "fuzz.h"
#include "job/breakdown.h"
#include "tree/read.h"

static void tell(void *context, const struct diagnostic *diagnostic)
{
	assert(*diagnostic->code && diagnostic->name && *diagnostic->message);
}

static void fail_on_difference(void *context, const struct difference *difference)
{
	abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct memory_image image = memory_image_of((const char *)bytes, size);
	struct cpio_input input = image_as_input(&image.image);
	struct diagnostics sink = { .tell = tell };
	/* Half as verify does it, and half as stage does. */
	AUTO(check)
	struct check check = { .diagnostics = &sink,
			       .takes_digests = size / NEWC_ALIGN % 2,
			       .minds_disabled_scripts = true };
	AUTO(tree) struct tree *again = tree_new();
	AUTO(breakdown) struct breakdown breakdown = { 0 };
	AUTO(error) struct error err = { 0 };
	struct view view = { .image = &image.image,
			     .archive = { .image = &image.image, .file.source.fd = -1 },
			     .request.sources.items = &(const char *){ "fuzz" } };

	if (check_image(&check, &input, &err) < 0)
		return 0;
	lsinitramfs_finish(&check.lsinitramfs, size, &sink);
	if (tree_read(again, &input, check.takes_digests, NULL, &err) < 0)
		abort();
	tree_compare(check.tree, again, &(struct differ){ .tell = fail_on_difference }, &err);
	if (job_explain(&view, &breakdown, &err) < 0)
		return 0;
	assert(breakdown.data + breakdown.headers + breakdown.compressed + breakdown.bootconfig <=
	       size);
	return 0;
}
