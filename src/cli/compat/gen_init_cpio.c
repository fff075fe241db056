/* The kernel's usr/gen_init_cpio: its flags, its exit statuses and its bytes. */
#include <fcntl.h>
#include <string.h>

#include "base/io.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/saving.h"
#include "plan/given.h"

#define EXIT_BAD_LIST 255

static const char usage[] =
	"Usage: gen_init_cpio [-t TIME] [-c] [-o FILE] [-a ALIGN] LIST|-\n"
	"  write the archive that the kernel's gen_init_cpio would, sharing blocks where it can\n\n"
	"  -t TIME   set every mtime, in seconds since 1970\n"
	"  -c        write checksums (format 070702)\n"
	"  -o FILE   replace FILE instead of writing to standard output\n"
	"  -a ALIGN  align the data of larger files to this multiple of 4\n"
	"  -h        print this help; vcpio-list(5) has the syntax of LIST\n\n"
	"Examples:\n"
	"  vcpio gen_init_cpio -t 0 -a 4096 -o initrd devices.list\n";

static int take_option(struct settings *settings, int letter, struct error *err)
{
	int r = 0;

	if (letter == 't')
		r = set_mtime(settings, optarg, err);
	else if (letter == 'a')
		r = set_any_align(settings, optarg, err);
	else if (letter == 'c')
		settings->layout.crc = settings->recipe.rules.crc = true;
	else if (letter == 'o')
		settings->output = optarg;
	else if (letter == 'h' || optopt == '-')
		settings->wants_help = true;
	else
		return error_set(err, -EINVAL, "-%c is unknown or lacks its value; see -h", optopt);
	return r < 0 ? error_context(err, r, "-%c %s", letter, optarg) : 0;
}

static int read_list(const char *path, byte_array *bytes, struct error *err)
{
	AUTO_CLOSE int fd =
		strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	int r = fd < 0 ? negative_errno() : io_read_all(fd, bytes, LIST_SIZE_MAX);

	return r < 0 ? error_cause(err, r, "%s: cannot read this list", path) : 0;
}

static int generate(struct settings *settings, const struct list_text *text,
		    const struct target *target, struct error *err)
{
	AUTO(plan) struct plan *plan = NULL;
	int r = plan_from_kernel_list(text, &settings->recipe, time(NULL), &plan, err);

	return r < 0 ? r : saving_plan(settings, plan, target, err);
}

static int run(struct settings *settings, const char *list)
{
	AUTO(target) struct target target = TARGET_INIT;
	AUTO(array) byte_array bytes = { 0 };
	AUTO(error) struct error err = { 0 };
	struct list_text text = { .label = list, .syntax = LIST_KERNEL, .warn = say_warning };

	settings->save.no_sync = !settings->output;
	if (recipe_find_cwd(&settings->recipe, &err) < 0 || read_list(list, &bytes, &err) < 0 ||
	    target_open(settings->output ? settings->output : "-", &target, &err) < 0)
		return exit_failing(&err);
	text.bytes = bytes.items;
	text.size = bytes.count;
	if (generate(settings, &text, &target, &err) == 0)
		return EXIT_SUCCESS;
	exit_failing(&err);
	return EXIT_BAD_LIST;
}

int command_gen_init_cpio(int argc, char **argv)
{
	AUTO(settings) struct settings settings;
	AUTO(error) struct error err = { 0 };

	settings_init(&settings, "gen_init_cpio");
	settings.layout = (struct layout_options){ .dev_major = 3,
						   .dev_minor = 1,
						   .without_fillers = say_warning };
	settings.save.mode.umask |= S_IRWXG | S_IRWXO;
	opterr = 0;
	for (int letter; !settings.wants_help && (letter = getopt(argc, argv, "t:cho:a:")) != -1;)
		if (take_option(&settings, letter, &err) < 0)
			return exit_failing(&err);
	if (!settings.wants_help && argc - optind == 1)
		return run(&settings, argv[optind]);
	fputs(usage, settings.wants_help ? stdout : stderr);
	return settings.wants_help ? exit_with(0, NULL) : EXIT_FAILURE;
}
