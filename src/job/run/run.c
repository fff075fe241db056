/* From a request to an archive in memory, and from there to the status of its command. */
#include <sys/mman.h>

#include "base/text.h"
#include "deps/machine.h"
#include "job/build.h"
#include "job/run/machine.h"
#include "source/guest/guest.h"

#define COMMAND_LABEL "the command"
#define ARCHIVE_LABEL "the guest's archive"
#define GUEST_PAGE (4 * KIB)

/* Must not be moved. */
struct runner {
	const struct run_request *run;
	const struct run_terminal *terminal;
	struct request request; /* the user's, with all that a guest adds */
	struct builder builder;
	struct boot_kernel kernel;
	char *program;     /* the command, as the guest is to call it; NULL for a shell */
	char *search_path; /* the guest's $PATH */
	char *script;
	struct guest_command command;
	char token[RANDOM_DIGITS + 1];
	struct error *err;
};

static void runner_cleanup(struct runner *runner)
{
	builder_cleanup(&runner->builder);
	boot_kernel_cleanup(&runner->kernel);
	free(runner->request.rules.wants.items);
	free(runner->program);
	free(runner->search_path);
	free(runner->script);
}

void run_outcome_cleanup(struct run_outcome *outcome)
{
	free(outcome->console);
}

/* Images are flattened, since only then does the archive's size tell how much memory it needs. */
static int make_request(struct runner *runner, const struct request *request)
{
	struct rules *rules = &runner->request.rules;
	const char *own_path = request->rules.sysroot ? NULL : getenv("PATH");

	runner->request = *request;
	runner->request.layout.align = 0;
	rules->wants = (want_array){ 0 };
	rules->flattens = true;
	rules->with_needs = rules->with_needs ?: NEEDS_WARNED;
	rules->kmoddir = rules->kmoddir ?: runner->kernel.modules;
	if (*runner->kernel.facts.version)
		rules->kver = runner->kernel.facts.version;
	array_each(want, &request->rules.wants)
		if (array_push(&rules->wants, *want) < 0)
			return error_memory(runner->err);
	if (array_push(&rules->wants, ((struct want){ .kind = WANT_PROGRAM,
						      .name = "/usr/bin/chrt",
						      .is_optional = true,
						      .prefers_sources = true,
						      .label = GUEST_LABEL })) < 0)
		return error_memory(runner->err);
	/* The guest must find the very program that was brought, also if that is from ~/bin. */
	runner->search_path = own_path && *own_path ? text_join(own_path, ":" STANDARD_COMMAND_PATH)
						    : strdup(STANDARD_COMMAND_PATH);
	return runner->search_path ? 0 : error_memory(runner->err);
}

/* Returns 1 if the sources alone have a file at that path. */
static int sources_have(const struct runner *runner, const char *path)
{
	AUTO(tree) struct tree *tree = NULL;
	struct recipe recipe = runner->builder.recipe;
	struct rules rules = *recipe.rules;
	int r;

	if (recipe.sources.count == 0)
		return 0;
	rules.with_needs = NEEDS_NONE;
	rules.wants.count = 0;
	recipe.rules = &rules;
	r = tree_load(&(struct load_request){ .recipe = &recipe }, &tree, runner->err);
	return r < 0 ? r : rootfs_find_file(&tree->fs, path) != NULL;
}

/* The guest starts in /, so ./test.sh is at the top of the sources, or else it is the caller's. */
static int place_relative_command(struct runner *runner, const char *name)
{
	AUTO_FREE char *folder = NULL, *real = NULL;
	int r = sources_have(runner, name);

	if (r != 0) {
		runner->program = strdup(name);
		return MIN(r, 0);
	}
	if (access(name, F_OK) < 0)
		return error_coded(runner->err, -ENOENT, CODE_NOT_FOUND,
				   "%s is neither in the sources nor in the working directory",
				   name);
	if (access(name, X_OK) < 0)
		return error_coded(runner->err, -EACCES, CODE_NOT_EXECUTABLE,
				   "%s is not executable", name);
	folder = path_folder(name);
	real = folder ? realpath(folder, NULL) : NULL;
	runner->program = real ? path_join(real, path_name(name)) : NULL;
	/* A want would be looked for inside the sysroot. */
	if (runner->request.rules.sysroot)
		runner->command =
			(struct guest_command){ .location = name, .path = runner->program };
	return 0;
}

/* The want is optional, since check_command() tells a missing command from other failures. */
static int want_program(struct runner *runner, const char *name)
{
	struct want want = { .kind = WANT_PROGRAM,
			     .name = name,
			     .is_optional = true,
			     .prefers_sources = true,
			     .label = COMMAND_LABEL };

	if (name && *name != '/' && strchr(name, '/')) {
		AUTO_FREE char *path =
			path_absolute("/", name + (text_starts_with(name, "./") ? 2 : 0));

		want.name = path ? arena_string(&runner->builder.arena, path) : NULL;
	}
	return want.name && array_push(&runner->request.rules.wants, want) == 0
		       ? 0
		       : error_memory(runner->err);
}

static int want_command(struct runner *runner)
{
	const char *name = runner->run->command.count > 0 ? runner->run->command.items[0] : NULL;
	int r = 0;

	if (!name)
		return want_program(runner, "bash") ?: want_program(runner, "ls");
	if (!*name)
		return error_coded(runner->err, -ENOENT, CODE_NOT_FOUND, "the command is empty");
	if (*name != '/' && strchr(name, '/'))
		r = place_relative_command(runner, name);
	else
		runner->program = strdup(name);
	return r < 0 ? r : want_program(runner, runner->program);
}

static void put_quoted(FILE *out, const char *before, const char *text)
{
	fprintf(out, "%s'", before);
	for (; *text; text++)
		if (*text == '\'')
			fputs("'\\''", out);
		else
			fputc(*text, out);
	fputc('\'', out);
}

/* The kernel's command line could carry neither long arguments nor every byte. */
static int write_script(struct runner *runner)
{
	const struct run_terminal *terminal = runner->terminal;
	const string_array *command = &runner->run->command;
	size_t size;
	FILE *out;

	if (text_put_random(runner->token) < 0)
		return error_errno(runner->err, "cannot get random bytes");
	out = open_memstream(&runner->script, &size);
	if (!out)
		return error_memory(runner->err);
	put_quoted(out, "vcpio_token=", runner->token);
	put_quoted(out, "\nPATH=", runner->search_path);
	put_quoted(out, "\nexport TERM=", terminal ? terminal->type : "dumb");
	if (runner->run->qemu_arguments.count > 0)
		fputs("\nvcpio_may_have_disks=yes", out);
	array_each(argument, &runner->run->kernel_arguments)
		if (strstr(*argument, "norandmaps") || strstr(*argument, "randomize_va_space"))
			fputs("\nvcpio_keeps_addresses=yes", out);
	if (terminal)
		fprintf(out, "\nvcpio_terminal='rows %u cols %u'", terminal->rows,
			terminal->columns);
	put_quoted(out, "\nset -- ", runner->program ?: GUEST_SHELL);
	for (size_t i = 1; i < command->count; i++)
		put_quoted(out, " ", command->items[i]);
	fputc('\n', out);
	if (ferror(out) | fclose(out))
		return error_memory(runner->err);
	runner->command.script = runner->script;
	runner->request.rules.guest_command = &runner->command;
	return 0;
}

static int check_command(const struct runner *runner, struct tree *tree, struct error *err)
{
	const char *name = runner->program, *folders = runner->search_path;
	const struct dentry *file = strchr(name, '/') ? rootfs_find_file(&tree->fs, name) : NULL;
	char path[PATH_MAX];

	while (!strchr(name, '/') && !(file && mode_is_executable(file->inode->node->mode)) &&
	       search_path_next(&folders, path))
		if (search_path_append(path, name))
			file = rootfs_find_file(&tree->fs, path) ?: file;
	if (!file)
		return error_coded(err, -ENOENT, CODE_NOT_FOUND,
				   "%s is neither in the sources nor installed%s", name,
				   strchr(name, '/') ? "" : " in a folder of the PATH");
	if (!mode_is_executable(file->inode->node->mode))
		return error_coded(err, -EACCES, CODE_NOT_EXECUTABLE, "%s is not executable", name);
	return 0;
}

/* The kernel would only say "error -8". */
static int check_machine(const struct runner *runner, struct tree *tree, struct error *err)
{
	const struct dentry *shell = rootfs_find_file(&tree->fs, GUEST_SHELL);
	char head[KIB], interpreter[PATH_MAX];
	struct node_image room;
	struct range data;
	uint16_t machine;
	int r;

	if (!shell)
		return error_set(err, -EUNMET, "the guest's " GUEST_SHELL " leads to no file");
	data = node_data(shell->inode->node, &room);
	r = image_read(data.image, head, MIN(data.size, sizeof(head)), data.offset, err);
	if (r < 0)
		return r;
	machine =
		program_examine(head, MIN(data.size, sizeof(head)), data.size, interpreter).machine;
	if (machine_runs(runner->kernel.facts.machine, machine))
		return 0;
	return error_set(err, -EUNMET,
			 "%s: is for %s, and " GUEST_SHELL
			 " for %s; give --sysroot a system for %s",
			 runner->kernel.path, machine_name(runner->kernel.facts.machine),
			 machine_name(machine), machine_name(runner->kernel.facts.machine));
}

static int check_tree(void *context, struct tree *tree, struct error *err)
{
	const struct runner *runner = context;

	return check_machine(runner, tree, err)
		       ?: runner->program ? check_command(runner, tree, err)
					  : 0;
}

/* The archive has no name on any disk, so nobody else can read what is private in it. */
static int write_archive(struct runner *runner, struct machine *machine)
{
	AUTO(layout) struct layout *layout = NULL;
	AUTO_CLOSE int fd = memfd_create("vcpio-run", MFD_CLOEXEC);
	struct copy_options options = { .reflink = REFLINK_NEVER };
	struct stream_sink sink = stream_sink_of(ARCHIVE_LABEL, fd, REASON_OTHER_FILESYSTEM);
	struct report report = { 0 };
	int r = fd < 0 ? error_errno(runner->err, ARCHIVE_LABEL)
		       : builder_lay_out(&runner->builder, &layout, runner->err);

	if (r == 0)
		r = copy_range(&layout->image, 0, layout->image.size, &sink.sink, &options, &report,
			       runner->err);
	if (r != 0)
		return r;
	machine->unpacked_size = layout->image.size + layout->image.entries * GUEST_PAGE;
	machine->archive = fd_take(&fd);
	return 0;
}

static int build(struct runner *runner, const struct env *env, struct machine *machine)
{
	struct error *err = runner->err;
	int r = builder_init(&runner->builder, &runner->request, env, err);

	if (r == 0)
		r = builder_open(&runner->builder, NULL, err);
	if (r == 0)
		r = want_command(runner);
	if (r == 0)
		r = write_script(runner);
	if (r != 0)
		return r;
	if (rules_make_guest(&runner->request.rules) < 0)
		return error_memory(err);
	runner->builder.check = check_tree;
	runner->builder.context = runner;
	r = write_archive(runner, machine);
	for (int attempt = 1; r == -ECHANGED && attempt < ATTEMPTS_MAX; attempt++) {
		error_cleanup(err);
		r = write_archive(runner, machine);
	}
	if (r == -EACCES && text_starts_with(error_message(err), COMMAND_LABEL ": "))
		err->id = CODE_NOT_EXECUTABLE;
	return r;
}

int job_run(const struct request *request, const struct run_request *run,
	    const struct run_terminal *terminal, const struct env *env, struct run_outcome *outcome,
	    struct error *err)
{
	AUTO(runner) struct runner runner = { .run = run, .terminal = terminal, .err = err };
	AUTO(ports) struct ports ports = PORTS_INIT;
	struct machine machine = { .run = run, .kernel = &runner.kernel, .archive = -1 };
	char qemu[PATH_MAX];
	int r = boot_kernel_find(run->kernel, &request->rules, &runner.kernel, err);

	if (r == 0)
		r = qemu_find(&runner.kernel, qemu, err);
	if (r == 0)
		r = make_request(&runner, request);
	if (r == 0)
		r = build(&runner, env, &machine);
	if (r == 0)
		r = qemu_start(qemu, &machine, &ports, err);
	fd_cleanup(&machine.archive);
	if (r == 0)
		r = relay_run(&ports, runner.token, run, terminal, outcome, err);
	run_stop_qemu();
	return r;
}
