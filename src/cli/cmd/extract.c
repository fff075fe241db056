#include <dirent.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/io.h"
#include "cli/build.h"
#include "cli/commands.h"

#define DESCRIPTORS_MAX 32768

/* DIR may lie inside a source, but need not exist. */
static int leave_out_folder(struct settings *settings, struct error *err)
{
	char real[PATH_MAX];

	return realpath(settings->extract.folder, real) && real[1]
		       ? recipe_leave_out(&settings->recipe, real, err)
		       : 0;
}

static bool is_empty_folder(const char *path)
{
	DIR *folder = opendir(path);
	int names = 0;

	if (!folder)
		return false;
	while (names <= 2 && readdir(folder))
		names++;
	closedir(folder);
	return names == 2;
}

/*
 * A file inherits its ACL, group and label where it is made. So a solo spool will do only if all
 * the folders are going to be new, and hand on what DIR does. With --only, most files would take
 * room in DIR for nothing.
 */
static void allow_solos(struct settings *settings, const char *above)
{
	struct spool_rule *rule = &settings->recipe.rules.spool;
	const char *folder = settings->extract.folder;
	bool exists = access(folder, F_OK) == 0;
	struct rlimit limit;

	if (!above || (exists && !is_empty_folder(folder)) || settings->extract.only.count > 0 ||
	    getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	limit.rlim_cur = MAX(limit.rlim_cur, MIN(limit.rlim_max, DESCRIPTORS_MAX));
	if (setrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	rule->solo_folder = exists ? folder : above;
	io_expect_descriptors((int)MIN(limit.rlim_cur, DESCRIPTORS_MAX) - 1);
	rule->solos_max =
		MIN(limit.rlim_cur, DESCRIPTORS_MAX) / 2 / MAX(settings->operands.count, 1);
}

static int extract(struct settings *settings, struct error *err)
{
	AUTO(view) struct view view = { 0 };
	AUTO_FREE char *above = path_folder(settings->extract.folder);
	struct extract_skips skips;
	int r = leave_out_folder(settings, err);

	allow_solos(settings, above);
	if (r == 0)
		r = build_add_sources(settings, 0, err);
	if (r == 0)
		r = build_load_view(&view, &settings->recipe, true, err);
	if (r == 0)
		r = view_list_names(&view, err);
	if (r == 0)
		r = extract_view(&view, &settings->extract, &skips, err);
	if (r == 0 && skips.devices + skips.owners > 0)
		say_warning("for want of privilege, %zu device%s skipped, and %zu entr%s the owner "
			    "and any set-id bits",
			    skips.devices, skips.devices == 1 ? " was" : "s were", skips.owners,
			    skips.owners == 1 ? "y has lost" : "ies have lost");
	return r;
}

int command_extract(struct settings *settings)
{
	AUTO(error) struct error err = { 0 };

	if (!settings->extract.folder)
		return exit_usage("extract", "expected -C DIR");
	settings->recipe.rules.flattens = true;
	signal(SIGXFSZ, SIG_IGN);
	return exit_with(extract(settings, &err), &err);
}
