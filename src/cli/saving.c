#include "cli/saving.h"

#include <signal.h>
#include <string.h>

#include "cli/in_place.h"
#include "cli/message.h"
#include "cli/places.h"
#include "cli/progress.h"
#include "job/depfile.h"
#include "plan/warnings.h"
#include "save/temporary.h"
#include "source/load.h"

static bool is_standard_output(const char *path)
{
	struct stat named, out;

	return strcmp(path, "-") == 0 ||
	       (stat(path, &named) == 0 && fstat(STDOUT_FILENO, &out) == 0 &&
		named.st_dev == out.st_dev && named.st_ino == out.st_ino && !S_ISCHR(out.st_mode));
}

int saving_check_usage(struct settings *settings)
{
	bool compresses = settings->save.compression.compressor != NULL;
	const char *problem = NULL;

	/* Padding serves only sharing, which compressed data cannot have. */
	if (compresses && !settings->has_align)
		settings->layout.align = 0;
	if (!settings->output)
		problem = "expected -o FILE";
	else if (settings->save.copy.reflink == REFLINK_ALWAYS && compresses)
		problem = "--reflink=always cannot go with --compress";
	else if (settings->save.copy.reflink == REFLINK_ALWAYS &&
		 settings->layout.align < NEWC_ALIGN)
		problem = "--reflink=always cannot go with --align 0";
	else if (settings->depfile && strcmp(settings->depfile, settings->output) == 0)
		problem = "--depfile needs another name than the archive";
	else if (settings->depfile && is_standard_output(settings->output))
		problem = "--depfile needs an archive with a name";
	else if (settings->json && is_standard_output(settings->output))
		problem = "--json and the archive cannot both go to standard output";
	else if (strcmp(settings->output, "-") == 0 && isatty(STDOUT_FILENO))
		problem = "standard output is a terminal, which is no place for an archive";
	return problem ? exit_usage(settings->command, "%s", problem) : 0;
}

/* The handler is reset on entry, so the raised signal ends the process once this returns. */
static void end_by_signal(int number)
{
	temporary_abandon();
	progress_erase();
	raise(number);
}

void saving_prepare(struct settings *settings)
{
	static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	struct sigaction action = { .sa_handler = end_by_signal, .sa_flags = SA_RESETHAND }, before;

	for (size_t i = 0; i < COUNT_OF(endings); i++)
		if (sigaction(endings[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
			sigaction(endings[i], &action, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL); /* if it were ignored, no child's status could be had */
	settings->save.copy.proceed = progress_show;
	if (!settings->quiet)
		progress_begin();
}

/* NULL for a pipe or a device. Standard output may be a file, and even one in a source. */
static const char *path_of_output(const struct target *target, char room[PATH_MAX])
{
	struct stat st;

	if (target->path || fstat(target->stream, &st) < 0 || !S_ISREG(st.st_mode))
		return target->path;
	return realpath(path_of_fd(target->stream, NULL).text, room);
}

/* Sets *kept to the folder of the output, if that is a file. */
static int settle_output(struct settings *settings, const struct target *target, const char **kept,
			 struct error *err)
{
	char room[PATH_MAX];
	const char *path = path_of_output(target, room);
	AUTO_FREE char *folder = path ? path_folder(path) : NULL;
	int r = path ? recipe_leave_out(&settings->recipe, path, err) : 0;

	if (r == 0 && settings->depfile)
		r = target->path
			    ? recipe_leave_out(&settings->recipe, settings->depfile, err)
			    : error_set(err, -EINVAL, "%s: is not a file, which --depfile needs",
					target->label);
	if (r < 0)
		return r;
	if (path && !(folder && (*kept = arena_string(&settings->strings, folder))))
		return error_memory(err);
	settings->save.counts_space = settings->recipe.rules.flattens && path;
	if (settings->recipe.rules.flattens && target->path && target->exists)
		settings->save.copy.replaced = &target->st;
	r = places_settle(settings, *kept, err);
	if (!path)
		settings->recipe.rules.twins.filesystem = (struct filesystem){ 0 };
	return r;
}

struct saver {
	save_fn save;
	void *context;
};

/* `stack` has all the sources, even if `build` has dropped those that add nothing. */
static int save_with_depfile(const struct settings *settings, const struct stack *stack,
			     const struct build *build, const struct target *target,
			     const struct saver *saver, struct error *err)
{
	bool has_depfile = settings->depfile && !settings->save.dry_run;
	int r = has_depfile ? depfile_write(settings, stack, target, err) : 0;

	if (r == 0)
		r = saver->save(build->image, target, saver->context, err);
	return r == 0 && has_depfile ? depfile_date_output(settings, stack, target, err) : r;
}

int saving_build(struct settings *settings, const struct target *target, save_fn save,
		 void *context, struct error *err)
{
	AUTO(build) struct build build = BUILD_INIT;
	AUTO(plan) struct plan *whole = NULL;
	const struct saver saver = { .save = save, .context = context };
	const char *folder = NULL;
	int r = settle_output(settings, target, &folder, err);

	if (r == 0 && settings->stage.only_if_smaller)
		r = places_judge_twins(settings, NULL, target, folder, err);
	if (r == 0)
		r = build_add_sources(settings, 0, err);
	for (int attempt = 1; r == 0; attempt++) {
		r = build_plan(&build, settings, err);
		if (r == 0 && (!whole || build.layout->plan->stack->layers.count ==
						 whole->stack->layers.count)) {
			plan_release(whole);
			whole = plan_hold(build.layout->plan);
		}
		if (r == 0)
			r = in_place_check(build.layout->plan->stack, target, err);
		if (r == 0 && settings->adds_layers_once)
			r = in_place_drop_repeats(&build, settings, target, err);
		settings->save.layout = build.layout;
		if (r == 0 && attempt == 1)
			r = places_judge_twins(settings, build.layout->plan, target, folder, err);
		if (r == 0)
			r = save_with_depfile(settings, whole->stack, &build, target, &saver, err);
		if (r != -ECHANGED || !target->path || attempt == ATTEMPTS_MAX)
			break;
		error_cleanup(err);
		r = 0;
	}
	settings->save.layout = NULL;
	return r;
}

int saving_plan(struct settings *settings, struct plan *plan, const struct target *target,
		struct error *err)
{
	AUTO(layout) struct layout *layout = NULL;
	struct report report;
	int r = layout_new(plan, &settings->layout, &layout, err);

	if (r < 0)
		return r;
	plan_warn(plan, say_warning);
	settings->quiet = true;
	settings->save.force = true; /* make expects a new mtime */
	settings->save.mode.keeps_old = true;
	saving_prepare(settings);
	return image_save(&layout->image, target, &settings->save, &report, err);
}
