#include "cli/commands.h"
#include "cli/saving.h"

static int save(const struct image *image, const struct target *target, void *context,
		struct error *err)
{
	const struct settings *settings = context;
	struct report report;
	int r = image_save(image, target, &settings->save, &report, err);

	if (r == 0)
		report_print(settings, target->label, &report, NULL);
	return r;
}

int command_write(struct settings *settings)
{
	AUTO(target) struct target target = TARGET_INIT;
	AUTO(error) struct error err = { 0 };
	int r = saving_check_usage(settings);

	if (r != 0)
		return r;
	saving_prepare(settings);
	r = target_open(settings->output, &target, &err);
	if (r == 0)
		r = saving_build(settings, &target, save, settings, &err);
	return exit_with(r, &err);
}
