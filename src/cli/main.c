/* The table of commands, and the way from argv to one of them. */
#include <fcntl.h>

#include "base/io.h"
#include "base/text.h"
#include "cli/options.h"
#include "cli/terminal.h"

/* What the copy engine's threads may have open together. */
#define DESCRIPTORS_EXPECTED 255

#define COMMAND(name_, operands_, scope_, least_, most_, run_)                                     \
	.name = name_, .operands = operands_, .scope = scope_, .least = least_, .most = most_,     \
	.run = run_

static const struct command {
	const char *name, *operands, *summary, *examples;
	const char *page; /* of the manual, if the command has none of its own */
	unsigned scope;
	size_t least, most; /* operands */
	int (*run)(const struct line *line);
	int (*run_drop_in)(int argc, char **argv);
} commands[] = {
	{ COMMAND("mount", "SOURCE... MOUNTPOINT", FOR_MOUNT, 1, SIZE_MAX, command_mount),
	  .summary = "present MOUNTPOINT/initramfs.cpio, and reflink/ to copy it from",
	  .examples =
		  "  vcpio mount tree mnt && cp --reflink=auto mnt/reflink/initramfs.cpio initrd\n"
		  "  vcpio mount --pin tree mnt && qemu-system-x86_64 -kernel vmlinuz -initrd "
		  "mnt/initramfs.cpio\n"
		  "  vcpio mount --program bash --program modprobe --module xfs overlay mnt\n"
		  "  vcpio mount --pin /boot/initrd.img overlay devices.list mnt\n"
		  "  vcpio mount --pin --each /srv/hosts base.img common /srv/netboot\n" },
	{ COMMAND("write", "SOURCE... -o FILE", FOR_WRITE, 1, SIZE_MAX, command_save),
	  .summary = "write the same bytes with no mount; -o - is stdout",
	  .examples =
		  "  vcpio write tree -o initrd\n"
		  "  vcpio write --flatten --compress zstd /boot/initrd.img overlay -o initrd.zst\n"
		  "  docker export box | vcpio write - extra.list -o initrd\n" },
	{ COMMAND("run", "[SOURCE...] [-- COMMAND [ARG...]]", FOR_RUN, 0, SIZE_MAX, command_run),
	  .summary = "boot the sources in QEMU, and run COMMAND or a shell there",
	  .examples = "  vcpio run -- uname -r\n"
		      "  vcpio run --kernel bzImage --module xfs --program mkfs.xfs tests -- "
		      "/run-tests.sh -v\n" },
	{ COMMAND("cp", "ARCHIVE DEST", FOR_CP, 2, 2, command_save), .page = "write",
	  .summary = "copy a mounted archive anywhere, by reflink",
	  .examples = "  vcpio cp mnt/initramfs.cpio /boot/initrd\n" },
	{ COMMAND("exec", "[--] COMMAND [ARG...]", FOR_EXEC, 0, SIZE_MAX, command_exec),
	  .page = "write", .summary = "run COMMAND so that cp --reflink works on mounted archives",
	  .examples = "  vcpio exec cp --reflink=always mnt/initramfs.cpio /boot/initrd.new\n"
		      "  vcpio exec ./deploy.sh\n" },
	{ COMMAND("stage", "SOURCE... -o FILE", FOR_STAGE, 1, SIZE_MAX, command_save),
	  .summary = "write, check, and make safe for a boot loader",
	  .examples = "  vcpio stage --backup tree -o /boot/initrd\n"
		      "  vcpio stage --share-with / /boot/initrd.img -o /boot/initrd.img\n"
		      "  vcpio stage tree -o /boot/initrd --kernel vmlinuz --entry "
		      "/boot/loader/entries\n" },
	{ COMMAND("restage", "IMAGE... -o FILE", FOR_RESTAGE, 1, SIZE_MAX, command_restage),
	  .page = "stage", .summary = "share a generator's image, or else pack it with overlays",
	  .examples = "  vcpio restage --share --overlay extra /boot/initrd.img -o "
		      "/boot/initrd.img\n" },
	{ COMMAND("list", "SOURCE...", FOR_LIST, 1, SIZE_MAX, command_list), .page = "inspect",
	  .summary = "list the entries", .examples = "  vcpio list -l /boot/initrd.img\n" },
	{ COMMAND("cat", "SOURCE... NAME", FOR_CAT, 2, SIZE_MAX, command_cat), .page = "inspect",
	  .summary = "print one file",
	  .examples = "  vcpio cat /boot/initrd.img conf/initramfs.conf\n" },
	{ COMMAND("extract", "SOURCE... -C DIR", FOR_EXTRACT, 1, SIZE_MAX, command_extract),
	  .page = "inspect", .summary = "unpack into a folder, as the kernel would",
	  .examples = "  vcpio extract /boot/initrd.img -C tree\n"
		      "  vcpio extract /boot/initrd.img -C tree --only etc --only '*.rules'\n" },
	{ COMMAND("diff", "A B", FOR_DIFF, 2, 2, command_diff), .page = "inspect",
	  .summary = "show how the trees of two sources differ",
	  .examples = "  vcpio diff /boot/initrd.img.old /boot/initrd.img\n" },
	{ COMMAND("explain", "SOURCE...", FOR_EXPLAIN, 1, SIZE_MAX, command_explain),
	  .page = "inspect", .summary = "show where the bytes go, and what will be shared",
	  .examples = "  vcpio explain tree\n" },
	{ COMMAND("verify", "ARCHIVE [SOURCE...]", FOR_VERIFY, 1, SIZE_MAX, command_verify),
	  .page = "inspect", .summary = "check that the kernel will unpack it whole, and as SOURCE",
	  .examples = "  vcpio verify /boot/initrd.img\n"
		      "  vcpio verify initrd tree\n" },
	{ .name = "gen_init_cpio",
	  .summary = "stand in for the kernel's tool, byte for byte",
	  .run_drop_in = command_gen_init_cpio },
	{ .name = "dracut-cpio",
	  .summary = "stand in for dracut's helper",
	  .run_drop_in = command_dracut_cpio },
};

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (strcmp(commands[i].name, name) == 0)
			return &commands[i];
	return NULL;
}

static int put_overview(void)
{
	puts("Usage: vcpio COMMAND [OPTION...] ...\n"
	     "Present sources as an initramfs that takes no space, and copy it out by reflink:\n\n"
	     "  $ vcpio mount tree mnt\n"
	     "  $ cp -f --reflink=auto mnt/reflink/initramfs.cpio initrd\n\n"
	     "Read or boot mnt/initramfs.cpio, but copy from reflink/: only a real file can be "
	     "cloned.\n");
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		printf("  %-14s %s\n", commands[i].name, commands[i].summary);
	puts("\nA SOURCE is a directory, a gen_init_cpio list, an initramfs, a UKI, a tar or a\n"
	     "container image; - is stdin. Later sources override earlier ones.\n"
	     "See vcpio COMMAND --help, vcpio --version, and the manual vcpio(1).");
	return exit_with("", 0, NULL);
}

static int put_help(const struct command *command)
{
	printf("Usage: vcpio %s [OPTION...] %s\n  %s\n\nOptions:\n", command->name,
	       command->operands, command->summary);
	options_put_help(stdout, command->scope);
	printf("\nExamples:\n%s\nSee the manual vcpio-%s(1).\n", command->examples,
	       command->page ?: command->name);
	return exit_with("", 0, NULL);
}

/* A closed 0, 1 or 2 would be handed out again, and a message would land in an archive. */
static void prepare_descriptors(void)
{
	int fd;

	do {
		fd = open("/", O_PATH | O_CLOEXEC);
	} while (fd >= 0 && fd <= STDERR_FILENO);
	fd_cleanup(&fd);
	io_expect_descriptors(DESCRIPTORS_EXPECTED);
}

/* Sorts the operands into the sources and what else the command takes. */
static int place_operands(unsigned scope, struct line *line, struct error *err)
{
	struct request *request = &line->request;
	const char **first = line->operands.items, **end = first + line->operands.count;

	if (scope & (FOR_CP | FOR_VERIFY))
		request->archive = *first++;
	if (scope & FOR_CP)
		request->output = *--end;
	if (scope & (FOR_CAT | FOR_MOUNT))
		line->last = line->mount.mountpoint = *--end;
	for (; first < end; first++)
		if (array_push(&request->sources, *first) < 0)
			return error_memory(err);
	array_each(source, &line->more_sources)
		if (array_push(&request->sources, *source) < 0)
			return error_memory(err);
	return 0;
}

static int read_epoch(struct line *line, struct error *err)
{
	const char *epoch = getenv("SOURCE_DATE_EPOCH");
	int r;

	if (!epoch || !*epoch || line->request.rules.mtime_rule == MTIME_FIXED)
		return 0;
	r = options_set("mtime", epoch, line, err);
	line->request.rules.mtime_rule = MTIME_CLAMPED;
	return r < 0 ? error_context(err, r, "SOURCE_DATE_EPOCH=%s", epoch) : 0;
}

static int parse(const struct command *command, char **argv, struct line *line, struct error *err)
{
	struct request *request = &line->request;
	int r = options_parse(command->scope, argv, line, err);
	bool has_wants;

	if (r < 0 || line->wants_help)
		return r;
	/* --program and --module stand for a source. Mount and verify count for themselves. */
	has_wants = request->rules.wants.count > 0 && !(command->scope & (FOR_MOUNT | FOR_VERIFY));
	if (line->operands.count + has_wants < command->least ||
	    line->operands.count > command->most)
		return error_set(err, -EINVAL, "expected %s", command->operands);
	request->layout.crc = request->rules.crc;
	request->stages = command->scope & FOR_STAGERS;
	request->rules.flattens |= (command->scope & (FOR_CAT | FOR_EXTRACT | FOR_DIFF)) != 0;
	if (command->scope & FOR_BUILDERS)
		r = read_epoch(line, err);
	return r < 0 ? r : place_operands(command->scope, line, err);
}

static int run(const struct command *command, char **argv)
{
	AUTO(line) struct line line;
	AUTO(error) struct error err = { 0 };

	line_init(&line, command->name);
	if (parse(command, argv, &line, &err) < 0) {
		err.id = CODE_USAGE;
		if (command->scope & FOR_SAVERS)
			report_refusal(&line, &err);
		exit_usage(command->name, "%s", error_message(&err));
		return command->scope & (FOR_EXEC | FOR_RUN) ? EXIT_EXEC_FAILED : EXIT_USAGE;
	}
	if (line.wants_help)
		return put_help(command);
	terminal_sink()->keeps = line.json && command->scope & FOR_SAVERS;
	/* stage and verify warn of checksums when they check the image. */
	if (line.request.rules.crc && command->scope & (FOR_WRITE | FOR_MOUNT))
		diagnose_warning(
			terminal_sink(), "has-checksums", "",
			"--crc writes checksums (format 070702), which Linux 5.10 panics on");
	return command->run(&line);
}

/* mount.fuse3 runs `vcpio SOURCE MOUNTPOINT -o OPTIONS`, and they begin with rw or ro. */
static bool is_from_mount_helper(int argc, char **argv)
{
	return argc == 5 && strcmp(argv[3], "-o") == 0 &&
	       (text_starts_with(argv[4], "rw,") || text_starts_with(argv[4], "ro,"));
}

int main(int argc, char **argv)
{
	const struct command *command = argc > 0 ? find_command(path_name(argv[0])) : NULL;

	prepare_descriptors();
	if (command && command->run_drop_in)
		return command->run_drop_in(argc, argv);
	if (argc < 2)
		return exit_usage("", "expected a command");
	command = find_command(argv[1]);
	if (command)
		return command->run_drop_in ? command->run_drop_in(argc - 1, argv + 1)
					    : run(command, argv + 1);
	if (is_from_mount_helper(argc, argv))
		return run(find_command("mount"), argv);
	if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
	    strcmp(argv[1], "help") == 0)
		return put_overview();
	if (strcmp(argv[1], "--version") != 0)
		return exit_usage("", "unknown command %s", argv[1]);
	puts("vcpio " VCPIO_VERSION);
	return exit_with("", 0, NULL);
}
