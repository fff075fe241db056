/* The helper that dracut runs with --enhanced-cpio. */
#include <fcntl.h>
#include <getopt.h>

#include "base/io.h"
#include "cli/commands.h"
#include "cli/saving.h"
#include "plan/given.h"

static const char usage[] =
	"Usage: dracut-cpio [OPTION...] OUTPUT\n"
	"  append an archive of the paths on standard input to OUTPUT, sharing blocks where it "
	"can\n\n"
	"      --data-align=BYTES   align the data of larger files to this multiple of 4\n"
	"  -0, --null               paths end in NUL, not in a newline\n"
	"      --mtime=EPOCH        set every mtime\n"
	"      --owner=UID:GID      set every owner\n"
	"      --truncate-existing  replace OUTPUT instead of appending to it\n"
	"  -h, --help               print this help\n\n"
	"Examples:\n"
	"  find . -print0 | sort -z | vcpio dracut-cpio -0 --data-align 4096 ../initrd\n";

static const struct option options[] = {
	{ .name = "data-align", .has_arg = required_argument, .val = 'a' },
	{ .name = "null", .has_arg = no_argument, .val = '0' },
	{ .name = "mtime", .has_arg = required_argument, .val = 'm' },
	{ .name = "owner", .has_arg = required_argument, .val = 'o' },
	{ .name = "truncate-existing", .has_arg = no_argument, .val = 't' },
	{ .name = "help", .has_arg = no_argument, .val = 'h' },
	{ 0 },
};

struct request {
	struct settings settings;
	char separator;
	bool truncates;
};

static void request_cleanup(struct request *request)
{
	settings_cleanup(&request->settings);
}

static int take_option(struct request *request, int letter, const char *word, struct error *err)
{
	setter_fn set = letter == 'a'   ? set_any_align
			: letter == 'm' ? set_mtime
			: letter == 'o' ? set_owner
					: NULL;
	int r = set ? set(&request->settings, optarg, err) : 0;

	if (letter == '?')
		return error_set(err, -EINVAL, "%s is unknown or lacks its value; see --help",
				 word);
	if (letter == '0')
		request->separator = '\0';
	request->truncates |= letter == 't';
	request->settings.wants_help |= letter == 'h';
	return r < 0 ? error_context(err, r, "%s", word) : 0;
}

/* dracut may ask for a filesystem's best size of I/O, but sharing needs only its block. */
static void limit_align(struct layout_options *layout, const struct target *target)
{
	AUTO_FREE char *folder = target->path ? path_folder(target->path) : NULL;
	AUTO_CLOSE int fd = folder ? open(folder, O_PATH | O_CLOEXEC) : -1;

	if (layout->align > ALIGN_MAX)
		layout->align = MAX(clone_block_size(folder ? fd : target->stream), ALIGN_DEFAULT);
}

static int append(struct request *request, const char *output, struct error *err)
{
	AUTO(target) struct target target = TARGET_INIT;
	AUTO(array) byte_array bytes = { 0 };
	AUTO(plan) struct plan *plan = NULL;
	struct name_list names = { .separator = request->separator };
	int r = io_read_all(STDIN_FILENO, &bytes, LIST_SIZE_MAX);

	if (r < 0)
		return error_cause(err, r, "standard input: cannot read");
	r = target_open(output, &target, err);
	if (r < 0)
		return r;
	limit_align(&request->settings.layout, &target);
	names.bytes = bytes.items;
	names.size = bytes.count;
	names.prefix = target.exists && !request->truncates ? target.path : NULL;
	r = plan_from_names(&names, &request->settings.recipe, &plan, err);
	return r < 0 ? r : saving_plan(&request->settings, plan, &target, err);
}

int command_dracut_cpio(int argc, char **argv)
{
	AUTO(request) struct request request = { .separator = '\n' };
	struct settings *settings = &request.settings;
	AUTO(error) struct error err = { 0 };

	settings_init(settings, "dracut-cpio");
	settings->layout.align = 0;
	settings->layout.aligns_only_large = true;
	settings->recipe.rules.owner.rule = OWNER_KEPT;
	opterr = 0;
	for (int letter; (letter = getopt_long(argc, argv, "0h", options, NULL)) != -1;)
		if (take_option(&request, letter, argv[optind - 1], &err) < 0)
			return exit_failing(&err);
	if (!settings->wants_help && argc - optind == 1)
		return exit_with(append(&request, argv[optind], &err), &err);
	fputs(usage, settings->wants_help ? stdout : stderr);
	return settings->wants_help ? exit_with(0, NULL) : EXIT_FAILURE;
}
