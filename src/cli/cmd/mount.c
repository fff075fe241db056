#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/mounts.h"
#include "base/proc.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/places.h"
#include "image/resolve.h"

static bool is_source(const struct recipe *recipe, const char *path)
{
	struct resolved room;
	struct stat folder, st;

	if (stat(path, &folder) < 0)
		return false;
	array_each(source, &recipe->sources)
		if (source->path && stat(resolve_for_kernel(source->path, &room), &st) == 0 &&
		    st.st_dev == folder.st_dev && st.st_ino == folder.st_ino)
			return true;
	return false;
}

static bool hides_source(const struct recipe *recipe, const char *mountpoint)
{
	struct resolved real;

	array_each(source, &recipe->sources)
		if (source->path && resolve_path(source->path, NULL, &real) == 0 &&
		    path_is_within(real.path, mountpoint))
			return true;
	return false;
}

static bool is_mounted_already(const char *mountpoint)
{
	struct stat st;

	return stat(mountpoint, &st) == 0 && mounts_is_vcpio(st.st_dev);
}

static int add_folder(struct settings *settings, const char **path, struct error *err)
{
	int r;

	if (is_source(&settings->recipe, *path))
		return error_set(err, -EINVAL, "%s: is a source itself; choose another folder",
				 *path);
	r = places_resolve_folder(settings, path, err);
	return r < 0 ? r : recipe_leave_out(&settings->recipe, *path, err);
}

/* *path is NULL if the option was not given. */
static int resolve_snapshot_place(struct settings *settings, const char *option, const char **path,
				  struct error *err)
{
	int r = *path ? places_resolve_folder(settings, path, err) : 0;

	if (r == 0 && *path && path_is_within(*path, settings->mount.mountpoint))
		return error_set(err, -EINVAL, "%s: the mount would hide it; choose another %s",
				 *path, option);
	return r;
}

/* It keeps its symlinks, so that swapping one changes all hosts at once. */
static int settle_each(struct settings *settings, struct error *err)
{
	struct mount_options *mount = &settings->mount;
	AUTO_FREE char *absolute = path_absolute(settings->recipe.cwd, mount->live.each);
	const char *real = mount->live.each;
	int r = places_resolve_folder(settings, &real, err);

	if (r < 0)
		return error_context(err, r, "--each");
	if (path_is_within(real, mount->mountpoint))
		return error_set(err, -EINVAL,
				 "%s: would hide the folder of --each; mount elsewhere",
				 mount->mountpoint);
	if (faccessat(AT_FDCWD, real, R_OK | X_OK, AT_EACCESS) < 0)
		return error_errno(err, "--each: %s", mount->live.each);
	mount->live.each = absolute ? arena_string(&settings->strings, absolute) : NULL;
	return mount->live.each ? 0 : error_memory(err);
}

static int add_folders(struct settings *settings, struct error *err)
{
	struct mount_options *mount = &settings->mount;
	int r = mount_is_descriptor(mount->mountpoint)
			? 0
			: add_folder(settings, &mount->mountpoint, err);

	if (r == 0 && hides_source(&settings->recipe, mount->mountpoint))
		return error_set(err, -EINVAL, "%s: would hide a source; mount elsewhere",
				 mount->mountpoint);
	if (r == 0 && is_mounted_already(mount->mountpoint))
		return error_set(err, -EBUSY,
				 "%s: is a vcpio mount already; run fusermount3 -u on it first",
				 mount->mountpoint);
	if (r == 0 && mount->live.each)
		r = settle_each(settings, err);
	if (r == 0 && mount->outdir)
		r = add_folder(settings, &mount->outdir, err);
	if (r == 0)
		r = resolve_snapshot_place(settings, "--pin-dir", &mount->pin_folder, err);
	return r < 0 ? r
		     : resolve_snapshot_place(settings, "--reflink-dir", &mount->reflink_folder,
					      err);
}

static int prepare(struct settings *settings, struct error *err)
{
	struct mount_options *mount = &settings->mount;
	struct recipe *recipe = &settings->recipe;
	const char *snapshots = mount->reflink_folder ? mount->reflink_folder : mount->pin_folder;
	int r = inherited_record(&recipe->inherited, err);

	recipe->rules.is_for_mount = true;
	if (r == 0 && snapshots)
		r = places_resolve_folder(settings, &snapshots, err);
	if (r == 0)
		r = places_settle(settings, snapshots, err);
	if (r == 0)
		r = recipe_find_cwd(recipe, err);
	for (size_t i = 0; r == 0 && i + 1 < settings->operands.count; i++)
		r = recipe_add_source(recipe, settings->operands.items[i], err);
	for (size_t i = 0; r == 0 && i < settings->more_sources.count; i++)
		r = recipe_add_source(recipe, settings->more_sources.items[i], err);
	if (r < 0)
		return r;
	mount->source = recipe->sources.count > 0 && recipe->sources.items[0].path
				? recipe->sources.items[0].path
				: "vcpio";
	mount->mountpoint = *array_last(&settings->operands);
	mount->pins |= mount->pin_folder != NULL;
	mount->keeps_holes = settings->save.copy.keeps_holes;
	mount->mode = settings->save.mode;
	mount->live = (struct live_options){ .recipe = recipe,
					     .layout = settings->layout,
					     .refresh = mount->live.refresh,
					     .each = mount->live.each,
					     .warn = say_warning };
	return add_folders(settings, err);
}

/* `context` is the pipe to the waiting parent, which is -1 in the foreground. */
static void become_ready(void *context)
{
	int *parent = context;

	if (chdir("/") < 0 || *parent < 0)
		return;
	say_to_syslog();
	setsid();
	io_silence();
	io_write(*parent, "", 1);
	fd_cleanup(parent);
}

static int serve(struct settings *settings, int parent)
{
	AUTO(error) struct error err = { 0 };

	settings->mount.ready = become_ready;
	settings->mount.context = &parent;
	return mount_run(&settings->mount, &err) < 0 ? exit_failing(&err) : EXIT_SUCCESS;
}

/* The child has said what went wrong. */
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
static int close_inherited(const struct settings *settings, int parent)
{
	const char *mountpoint = settings->mount.mountpoint;
	AUTO(array) ARRAY(int) keep = { 0 };
	uint64_t fuse = 0;

	if (mount_is_descriptor(mountpoint))
		text_to_number(path_name(mountpoint), 10, INT_MAX, &fuse);
	if (array_push(&keep, parent) < 0 || array_push(&keep, (int)fuse) < 0)
		return -ENOMEM;
	array_each(source, &settings->recipe.sources)
		if (source->spool && array_push(&keep, source->spool->file.source.fd) < 0)
			return -ENOMEM;
	io_close_others(keep.items, keep.count);
	return 0;
}

static int check_usage(const struct settings *settings)
{
	const struct mount_options *mount = &settings->mount;
	bool has_other_source = settings->more_sources.count > 0 ||
				settings->recipe.wants.count > 0 || mount->live.each;

	if (settings->operands.count < (has_other_source ? 1 : 2))
		return exit_usage("mount", "expected SOURCE... MOUNTPOINT");
	if (mount->live.each && mount->live.refresh == REFRESH_NEVER)
		return exit_usage("mount", "--each builds archives when they are asked for, and so "
					   "cannot go with --refresh never");
	if (!mount->as_link && !mount->reflink_folder)
		return 0;
	if (!mount_name_allows_reflink(mount->name))
		return exit_usage("mount", "--as-link and --reflink-dir cannot go with --name %s",
				  mount->name);
	if (mount->forbids_symlinks)
		return exit_usage("mount",
				  "--as-link and --reflink-dir cannot go with nosymfollow");
	return 0;
}

/* Once fakeroot has ended, its library ends any process that calls stat(). */
static int check_fakeroot(const struct settings *settings, struct error *err)
{
	AUTO(array) byte_array parent = { 0 };

	if (!getenv("FAKEROOTKEY"))
		return 0;
	unsetenv("LD_PRELOAD"); /* fusermount3 is set-id, and would complain of it */
	if (settings->foreground)
		return 0;
	if (io_read_file(proc_path(getppid(), "comm").text, &parent) == 0 &&
	    text_starts_with(parent.items, "fakeroot"))
		return error_set(
			err, -EINVAL,
			"fakeroot would end at once, and the faked owners and the mount with it; "
			"add -f, or mount from a shell or script that runs under fakeroot");
	say_warning("this mount works only while fakeroot runs; unmount it before that ends");
	return 0;
}

int command_mount(struct settings *settings)
{
	AUTO(error) struct error err = { 0 };
	int ends[2], status = check_usage(settings);
	pid_t child;

	if (status != 0)
		return status;
	if (prepare(settings, &err) < 0 || check_fakeroot(settings, &err) < 0)
		return exit_failing(&err);
	if (settings->foreground)
		return serve(settings, -1);
	if (pipe2(ends, O_CLOEXEC) < 0 || (child = fork()) < 0)
		return exit_with(error_errno(&err, "cannot start the daemon"), &err);
	if (child == 0)
		return close_inherited(settings, ends[1]) < 0 ? exit_with(error_memory(&err), &err)
							      : serve(settings, ends[1]);
	close(ends[1]);
	return wait_until_ready(child, ends[0]);
}
