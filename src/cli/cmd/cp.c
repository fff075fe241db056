#include "cli/commands.h"
#include "cli/saving.h"

static int copy(struct settings *settings, const char *from, struct error *err)
{
	AUTO(archive) struct archive archive = ARCHIVE_INIT;
	AUTO(target) struct target target = TARGET_INIT;
	struct report report;
	int r = archive_open(from, &archive, err);

	if (r == 0)
		r = target_open(settings->output, &target, err);
	if (r < 0)
		return r;
	r = image_save(archive.image, &target, &settings->save, &report, err);
	remote_explain(archive.remote);
	if (r == 0)
		report_print(settings, target.label, &report, NULL);
	return r;
}

int command_cp(struct settings *settings)
{
	const char *from = settings->operands.items[0], *to = settings->operands.items[1];
	AUTO(error) struct error err = { 0 };
	AUTO_FREE char *inside = NULL;
	struct stat st;
	int r;

	if (stat(to, &st) == 0 && S_ISDIR(st.st_mode) && !(inside = path_join(to, path_name(from))))
		return exit_with(error_memory(&err), &err);
	settings->output = inside ? inside : to;
	r = saving_check_usage(settings);
	if (r != 0)
		return r;
	saving_prepare(settings);
	return exit_with(copy(settings, from, &err), &err);
}
