#include "job/stage_check.h"

#include <inttypes.h>

#include "base/text.h"
#include "job/startup.h"
#include "plan/layout.h"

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

int stage_check_size(const struct image *image, const char *label, struct error *err)
{
	if (image->size <= SIZE_WORTH_WARNING)
		return 0;
	return error_set(err, -EFBIG,
			 "%s: not staged, since it would be %s, and GRUB may run out of memory",
			 label, text_of_size(image->size).text);
}

/* Their sizes count, and not their own bytes, which a snapshot makes look like none. */
int stage_check_saving(const struct report *report, const struct stack *sources, const char *label,
		       struct error *err)
{
	uint64_t before = 0;

	array_each(layer, &sources->layers)
		before += layer->initramfs ? layer->initramfs->bytes->size : 0;
	if (report->unchanged || report->exclusive < before)
		return 0;
	return error_set(err, -EFBIG,
			 "%s: not staged, since it would take %s of its own, in place of %s", label,
			 text_of_size(report->exclusive).text, text_of_size(before).text);
}

int stage_check_image(const struct cpio_input *input, const char *label,
		      const struct save_options *save, const struct stage_options *options,
		      struct error *err)
{
	warn_fn warn = save->warn;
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
	r = startup_check(&(struct startup_check){ .label = label,
						   .input = input,
						   .unpacked = &unpacked,
						   .sources = save->layout->plan->stack,
						   .replaced = &options->replaced,
						   .warn = warn },
			  err);
	if (r < 0)
		return r;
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
