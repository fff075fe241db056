/* Stand-ins for the kernel's gen_init_cpio and dracut's helper, with their flags and statuses. */
#include <fcntl.h>
#include <getopt.h>

#include "base/io.h"
#include "base/text.h"
#include "cli/options.h"
#include "cli/terminal.h"
#include "source/list/parse.h"

#define EXIT_BAD_LIST 255

static const char kernel_usage[] =
	"Usage: gen_init_cpio [-t TIME] [-c] [-o FILE] [-a ALIGN] LIST|-\n"
	"  write the archive that the kernel's gen_init_cpio would, sharing blocks where it can\n\n"
	"  -t TIME   set every mtime, in seconds since 1970\n"
	"  -c        write checksums (format 070702)\n"
	"  -o FILE   replace FILE instead of writing to standard output\n"
	"  -a ALIGN  align the data of larger files to this multiple of 4\n"
	"  -h        print this help; see also the manual vcpio-write(1)\n\n"
	"Examples:\n"
	"  vcpio gen_init_cpio -t 0 -a 4096 -o initrd devices.list\n";

static const char dracut_usage[] =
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

static const struct option dracut_options[] = {
	{ .name = "data-align", .has_arg = required_argument, .val = 'a' },
	{ .name = "null", .has_arg = no_argument, .val = '0' },
	{ .name = "mtime", .has_arg = required_argument, .val = 'm' },
	{ .name = "owner", .has_arg = required_argument, .val = 'o' },
	{ .name = "truncate-existing", .has_arg = no_argument, .val = 't' },
	{ .name = "help", .has_arg = no_argument, .val = 'h' },
	{ 0 },
};

static int set_any_align(struct line *line, const char *value, struct error *err)
{
	uint64_t align;

	if (!text_to_number(value, 10, UINT32_MAX, &align) || align % NEWC_ALIGN != 0)
		return error_set(err, -EINVAL, "expected a multiple of 4");
	line->request.layout.align = align;
	return 0;
}

/* The output is treated as if it were written in place, and make expects it to get a new mtime. */
static void drop_in_init(struct line *line, const char *command)
{
	line_init(line, command);
	line->request.layout.align = 0;
	line->request.save.force = line->request.save.mode.keeps_old = true;
}

static int put_usage(const struct line *line, const char *usage)
{
	fputs(usage, line->wants_help ? stdout : stderr);
	return line->wants_help ? exit_with(line->command, 0, NULL) : EXIT_FAILURE;
}

/* `bad_input` is the exit status if the output can be opened, but the archive cannot be made. */
static int generate(const struct line *line, struct given given, int bad_input)
{
	struct env env = terminal_env_for_saving(true);
	AUTO(outcome) struct outcome outcome = { 0 };
	AUTO(error) struct error err = { 0 };
	int fd = strcmp(given.label, "-") == 0 ? dup(STDIN_FILENO)
					       : open(given.label, O_RDONLY | O_CLOEXEC);
	int r = fd < 0 || fstat(fd, &given.st) < 0 ? negative_errno()
						   : io_read_all(fd, &given.bytes, LIST_SIZE_MAX);
	int status;

	fd_cleanup(&fd);
	r = r < 0 ? error_cause(&err, r, "%s: cannot read this list", given.label)
		  : job_generate(&line->request, &given, &env, &outcome, &err);
	status = exit_with(line->command, r, &err);
	free(given.bytes.items);
	return r < 0 && outcome.label && strcmp(diagnostic_of(&err).code, CODE_CLASH) != 0
		       ? bad_input
		       : status;
}

static int take_kernel_option(struct line *line, int letter, struct error *err)
{
	int r = 0;

	if (letter == 't')
		r = options_set("mtime", optarg, line, err);
	else if (letter == 'a')
		r = set_any_align(line, optarg, err);
	else if (letter == 'c')
		line->request.layout.crc = line->request.rules.crc = true;
	else if (letter == 'o')
		line->request.output = optarg;
	else if (letter == 'h' || optopt == '-')
		line->wants_help = true;
	else
		return error_set(err, -EINVAL, "-%c is unknown or lacks its value; see -h", optopt);
	return r < 0 ? error_context(err, r, "-%c %s", letter, optarg) : 0;
}

int command_gen_init_cpio(int argc, char **argv)
{
	AUTO(error) struct error err = { 0 };
	AUTO(line) struct line line;
	struct request *request = &line.request;

	drop_in_init(&line, "gen_init_cpio");
	request->layout = (struct layout_options){ .dev_major = 3, .dev_minor = 1 };
	request->save.mode.umask |= S_IRWXG | S_IRWXO;
	opterr = 0;
	for (int letter; !line.wants_help && (letter = getopt(argc, argv, "t:cho:a:")) != -1;)
		if (take_kernel_option(&line, letter, &err) < 0)
			return exit_with(line.command, err.code, &err);
	if (line.wants_help || argc - optind != 1)
		return put_usage(&line, kernel_usage);
	request->save.no_sync = !request->output;
	request->output = request->output ?: "-";
	return generate(&line, (struct given){ .label = argv[optind], .is_kernel_list = true },
			EXIT_BAD_LIST);
}

static int take_dracut_option(struct line *line, struct given *given, int letter, const char *word,
			      struct error *err)
{
	int r = 0;

	if (letter == 'a')
		r = set_any_align(line, optarg, err);
	else if (letter == 'm' || letter == 'o')
		r = options_set(letter == 'm' ? "mtime" : "owner", optarg, line, err);
	else if (letter == '0')
		given->separator = '\0';
	else if (letter == 't')
		given->appends = false;
	else if (letter == 'h')
		line->wants_help = true;
	else
		return error_set(err, -EINVAL, "%s is unknown or lacks its value; see --help",
				 word);
	return r < 0 ? error_context(err, r, "%s", word) : 0;
}

int command_dracut_cpio(int argc, char **argv)
{
	struct given given = { .label = "-", .separator = '\n', .appends = true };
	AUTO(error) struct error err = { 0 };
	AUTO(line) struct line line;

	drop_in_init(&line, "dracut-cpio");
	line.request.layout.aligns_only_large = true;
	line.request.rules.owner.rule = OWNER_KEPT;
	opterr = 0;
	for (int letter; (letter = getopt_long(argc, argv, "0h", dracut_options, NULL)) != -1;)
		if (take_dracut_option(&line, &given, letter, argv[optind - 1], &err) < 0)
			return exit_with(line.command, err.code, &err);
	if (line.wants_help || argc - optind != 1)
		return put_usage(&line, dracut_usage);
	line.request.output = argv[optind];
	return generate(&line, given, EXIT_FAILURE);
}
