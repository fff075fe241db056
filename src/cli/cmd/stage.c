#include "base/text.h"
#include "cli/commands.h"
#include "cli/saving.h"
#include "plan/streams.h"

static int save(const struct image *image, const struct target *target, void *context,
		struct error *err)
{
	const struct settings *settings = context;
	AUTO(stage_outcome) struct stage_outcome outcome = { 0 };
	struct report report;
	int r = stage_image(image, target, &settings->save, &settings->stage, &report, &outcome,
			    err);

	if (r == 0)
		report_print(settings, target->label, &report, &outcome);
	return r;
}

static int check_usage(struct settings *settings)
{
	const struct loader_entry_request *entry = &settings->stage.entry;

	if (!entry->kernel != !entry->folder)
		return exit_usage("stage", "--kernel and --entry go together");
	if (!entry->kernel && (entry->title || entry->cmdline))
		return exit_usage("stage", "--title and --cmdline need --kernel and --entry");
	if (settings->stage.only_if_smaller && !settings->recipe.rules.twins.folder)
		return exit_usage("stage", "--if-smaller needs --share-with");
	return saving_check_usage(settings);
}

static int leave_out(struct settings *settings, const struct target *target, const char *suffix,
		     struct error *err)
{
	AUTO_FREE char *path = text_join(target->path, suffix);

	return path ? recipe_leave_out(&settings->recipe, path, err) : error_memory(err);
}

int command_stage(struct settings *settings)
{
	AUTO(target) struct target target = TARGET_INIT;
	AUTO(error) struct error err = { 0 };

	int r = check_usage(settings);

	if (r != 0)
		return r;
	if (!settings->no_compat_tail && !settings->save.compression.compressor)
		settings->plan.tail = tail_image();
	settings->stage.suits_lsinitramfs = !settings->no_compat_tail;
	settings->adds_layers_once = true;
	settings->stage.note = say;
	settings->stage.count_warnings = settings->strict ? warnings_said : NULL;
	saving_prepare(settings);
	r = target_find_file(settings->output, &target, &err);
	if (r == 0 && settings->stage.keeps_backup)
		r = leave_out(settings, &target, BACKUP_SUFFIX, &err);
	if (r == 0)
		r = leave_out(settings, &target, INTERIM_SUFFIX, &err);
	if (r == 0)
		r = saving_build(settings, &target, save, settings, &err);
	return exit_with(r, &err);
}
