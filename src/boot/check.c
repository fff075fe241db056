#include "boot/check.h"

#include <inttypes.h>

#include "base/text.h"
#include "inspect/verify.h"

/* GRUB has run out of memory on images from about 240 MB. */
#define SIZE_WORTH_WARNING (200 * MIB)

/* An error is told like a warning, since the failure that follows has room for only one line. */
static void tell(void *warn, const struct finding *finding)
{
	(*(warn_fn *)warn)("%s", finding->message);
}

int stage_check_warnings(const char *label, const struct stage_options *options, const char *state,
			 struct error *err)
{
	size_t count = options->count_warnings ? options->count_warnings() : 0;

	if (count == 0)
		return 0;
	return error_set(err, -EBADMSG, "%s: %s %zu warning%s, and --strict allows none", label,
			 state, count, count == 1 ? "" : "s");
}

int stage_check_image(const struct cpio_input *input, const char *label,
		      const struct stage_options *options, warn_fn warn, struct error *err)
{
	struct findings findings = { .tell = tell, .context = &warn };
	AUTO(unpacked) struct unpacked unpacked;
	int r;

	unpacked_init(&unpacked);
	if (options->max_size && input->size > options->max_size)
		return error_set(err, -EFBIG,
				 "%s: would be %" PRIu64 " bytes, over the --max-size of %" PRIu64,
				 label, input->size, options->max_size);
	r = verify_unpack(input, false, &unpacked, &findings, err);
	if (r == 0 && findings.errors == 0)
		r = verify_init(input, &unpacked, &findings, err);
	if (r < 0)
		return error_context(err, r, "%s: the new image", label);
	if (findings.errors > 0)
		return error_set(err, -EBADMSG,
				 "%s: not staged, since the kernel would not unpack it whole",
				 label);
	if (options->suits_lsinitramfs &&
	    lsinitramfs_finish(&unpacked.lsinitramfs, input->size, &findings) &&
	    unpacked.lsinitramfs.misses_members)
		options->note(
			"note: lsinitramfs and unmkinitramfs see only the first compressed archive "
			"of %s; vcpio list shows all that the kernel unpacks, and --flatten makes "
			"it one",
			label);
	if (input->size > SIZE_WORTH_WARNING)
		warn("%s: is %s, and GRUB may run out of memory; consider --compress", label,
		     text_of_size(input->size).text);
	return 0;
}
