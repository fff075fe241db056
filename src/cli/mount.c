/* mount: checks the options, and starts the daemon. The parent exits once the mount serves. */
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/proc.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/terminal.h"

/* `context` is the pipe to the waiting parent, which is -1 in the foreground. */
static void become_ready(void *context)
{
	int *parent = context;

	if (chdir("/") < 0)
		say("the working directory stays busy: %s", strerror(errno));
	if (*parent < 0)
		return;
	say_to_syslog();
	setsid();
	io_silence();
	io_write(*parent, "", 1);
	fd_cleanup(parent);
}

static int serve(struct mount_options *options, int parent)
{
	AUTO(error) struct error err = { 0 };

	options->ready = become_ready;
	options->context = &parent;
	return exit_with("mount", mount_run(options, &err), &err);
}

/* A child that fails has said why, unless it was killed. */
static int wait_until_ready(pid_t child, int from_child)
{
	int status = 0;
	char byte;

	if (TEMP_FAILURE_RETRY(read(from_child, &byte, 1)) == 1)
		return EXIT_SUCCESS;
	if (waitpid(child, &status, 0) == child && WIFSIGNALED(status))
		say("the daemon was killed by signal %d", WTERMSIG(status));
	return EXIT_FAILURE;
}

/* A daemon that kept what it inherited would keep a pipe open, and its reader waiting. */
static int close_inherited(const struct mount_options *options, int parent)
{
	const char *mountpoint = options->mountpoint;
	AUTO(array) ARRAY(int) keep = { 0 };
	uint64_t fuse = 0;

	if (mount_is_descriptor(mountpoint))
		text_to_number(path_name(mountpoint), 10, INT_MAX, &fuse);
	if (array_push(&keep, parent) < 0 || array_push(&keep, (int)fuse) < 0)
		return -ENOMEM;
	array_each(source, &options->live.recipe->sources)
		if (source->spool && array_push(&keep, source->spool->file.source.fd) < 0)
			return -ENOMEM;
	io_close_others(keep.items, keep.count);
	return 0;
}

static int check_usage(const struct line *line)
{
	const struct mount_options *mount = &line->mount;

	if (line->request.sources.count + line->request.rules.wants.count == 0 && !mount->live.each)
		return exit_usage("mount", "expected SOURCE... MOUNTPOINT");
	if (mount->live.each && mount->live.refresh == REFRESH_NEVER)
		return exit_usage("mount", "--each builds archives when they are asked for, and so "
					   "cannot go with --refresh never");
	if (line->request.save.compression.compressor && line->request.save.copy.keeps_holes)
		return exit_usage("mount", "--sparse=auto cannot go with --compress");
	if (!mount->as_link && !mount->reflink_folder)
		return 0;
	if (line->request.save.compression.compressor)
		return exit_usage("mount", "--as-link and --reflink-dir cannot go with --compress, "
					   "whose data no copy can share");
	if (!mount_name_allows_reflink(mount->name))
		return exit_usage("mount", "--as-link and --reflink-dir cannot go with --name %s",
				  mount->name);
	if (mount->forbids_symlinks)
		return exit_usage("mount",
				  "--as-link and --reflink-dir cannot go with nosymfollow");
	return 0;
}

/* Once fakeroot has ended, its library ends any process that calls stat(). */
static int check_fakeroot(const struct line *line, struct error *err)
{
	AUTO(array) byte_array parent = { 0 };

	if (!getenv("FAKEROOTKEY"))
		return 0;
	unsetenv("LD_PRELOAD"); /* fusermount3 is set-id, and would complain of it */
	if (line->foreground)
		return 0;
	if (io_read_file(proc_path(getppid(), "comm").text, &parent) == 0 &&
	    text_starts_with(parent.items, "fakeroot"))
		return error_set(
			err, -EINVAL,
			"fakeroot would end at once, and the faked owners and the mount with it; "
			"add -f, or mount from a shell or script that runs under fakeroot");
	diagnose_warning(terminal_sink(), "fakeroot", "",
			 "this mount works only while fakeroot runs; unmount it before that ends");
	return 0;
}

int command_mount(const struct line *line)
{
	AUTO(mount_setup) struct mount_setup setup = { 0 };
	AUTO(error) struct error err = { 0 };
	int ends[2], r = check_usage(line);
	pid_t child;

	if (r != 0)
		return r;
	r = mount_set_up(&setup, &line->request, &line->mount, terminal_env(), &err);
	if (r == 0)
		r = check_fakeroot(line, &err);
	if (r < 0)
		return exit_with("mount", r, &err);
	if (line->foreground)
		return serve(&setup.options, -1);
	if (pipe2(ends, O_CLOEXEC) < 0 || (child = fork()) < 0)
		return exit_with("mount", error_errno(&err, "cannot start the daemon"), &err);
	if (child == 0)
		return close_inherited(&setup.options, ends[1]) < 0
			       ? exit_with("mount", error_memory(&err), &err)
			       : serve(&setup.options, ends[1]);
	close(ends[1]);
	return wait_until_ready(child, ends[0]);
}
