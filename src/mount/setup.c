/* From a request to the options of a mount, before it becomes a daemon and leaves its folder. */
#include <fcntl.h>
#include <sys/auxv.h>

#include "base/mounts.h"
#include "mount/mount.h"
#include "source/twin.h"

bool mount_has_option(const struct mount_options *options, const char *wanted)
{
	array_each(option, &options->fuse_options)
		if (strcmp(*option, wanted) == 0)
			return true;
	return false;
}

bool mount_admits_others(const struct mount_options *options)
{
	return (getauxval(AT_EUID) == 0 && !mount_is_descriptor(options->mountpoint)) ||
	       mount_has_option(options, "allow_other");
}

/* Makes *path canonical, and leaves that folder out of any source that holds it. */
static int add_folder(struct mount_setup *setup, const char **path, struct error *err)
{
	struct resolved room;
	struct stat folder, st;
	bool exists = stat(*path, &folder) == 0;
	int r;

	array_each(source, &setup->builder.recipe.sources)
		if (exists && source->path &&
		    stat(resolve_for_kernel(source->path, &room), &st) == 0 &&
		    st.st_dev == folder.st_dev && st.st_ino == folder.st_ino)
			return error_set(err, -EINVAL,
					 "%s: is a source itself; choose another folder", *path);
	r = builder_resolve_folder(&setup->builder, path, err);
	return r < 0 ? r : recipe_leave_out(&setup->builder.recipe, *path, err);
}

/* *path is NULL if the option was not given. */
static int resolve_snapshot_place(struct mount_setup *setup, const char *option, const char **path,
				  struct error *err)
{
	int r = *path ? builder_resolve_folder(&setup->builder, path, err) : 0;

	if (r == 0 && *path && path_is_within(*path, setup->options.mountpoint))
		return error_set(err, -EINVAL, "%s: the mount would hide it; choose another %s",
				 *path, option);
	return r;
}

/* The path of --each keeps its symlinks, so that swapping one changes all hosts at once. */
static int settle_each(struct mount_setup *setup, struct error *err)
{
	struct mount_options *mount = &setup->options;
	AUTO_FREE char *absolute = path_absolute(setup->builder.recipe.cwd, mount->live.each);
	const char *real = mount->live.each;
	int r = builder_resolve_folder(&setup->builder, &real, err);

	if (r < 0)
		return error_context(err, r, "--each");
	if (path_is_within(real, mount->mountpoint))
		return error_set(err, -EINVAL,
				 "%s: would hide the folder of --each; mount elsewhere",
				 mount->mountpoint);
	if (faccessat(AT_FDCWD, real, R_OK | X_OK, AT_EACCESS) < 0)
		return error_errno(err, "--each: %s", mount->live.each);
	mount->live.each = absolute ? arena_string(&setup->builder.arena, absolute) : NULL;
	return mount->live.each ? 0 : error_memory(err);
}

static int add_folders(struct mount_setup *setup, struct error *err)
{
	struct mount_options *mount = &setup->options;
	struct resolved real;
	struct stat st;
	int r = mount_is_descriptor(mount->mountpoint) ? 0
						       : add_folder(setup, &mount->mountpoint, err);

	array_each(source, &setup->builder.recipe.sources)
		if (r == 0 && source->path && resolve_path(source->path, NULL, &real) == 0 &&
		    path_is_within(real.path, mount->mountpoint))
			return error_set(err, -EINVAL, "%s: would hide a source; mount elsewhere",
					 mount->mountpoint);
	if (r == 0 && stat(mount->mountpoint, &st) == 0 && mounts_is_vcpio(st.st_dev))
		return error_set(err, -EBUSY,
				 "%s: is a vcpio mount already; run fusermount3 -u on it first",
				 mount->mountpoint);
	if (r == 0 && mount->live.each)
		r = settle_each(setup, err);
	if (r == 0 && mount->outdir)
		r = add_folder(setup, &mount->outdir, err);
	if (r == 0)
		r = resolve_snapshot_place(setup, "--pin-dir", &mount->pin_folder, err);
	return r < 0 ? r
		     : resolve_snapshot_place(setup, "--reflink-dir", &mount->reflink_folder, err);
}

static void warn_of_idle_options(const struct mount_options *mount)
{
	const char *twins = mount->live.recipe->twins.folder;
	AUTO_CLOSE int fd = twins ? open(twins, O_PATH | O_CLOEXEC) : -1;

	if (fd >= 0 && !filesystem_suits_twins(fd))
		diagnose_warning(mount->live.diagnostics, "saves-no-space", "",
				 "--share-with saves no space, since the filesystem of %s cannot "
				 "share blocks",
				 twins);
	if (mount->mode.has_group && !mount_admits_others(mount))
		diagnose_warning(mount->live.diagnostics, "mount-option", "",
				 "--group lets nobody in, since this mount is closed to others "
				 "without -o allow_other");
}

/* A descriptor does not tell where its mount is, but that is most likely the newest. */
static int open_mtimes(struct mount_setup *setup, struct error *err)
{
	const struct mount_options *mount = &setup->options;
	bool is_guessed = mount_is_descriptor(mount->mountpoint);
	struct mount_info newest;

	return mtimes_open(&setup->mtimes,
			   is_guessed && mounts_find_newest_vcpio(&newest) == 0 ? newest.point
										: mount->mountpoint,
			   is_guessed, &setup->builder.recipe, mount->live.diagnostics, err);
}

/* Compressed chunks are where pins would be, and do what those would. */
static void set_up_store(struct mount_setup *setup, const struct request *request)
{
	struct mount_options *mount = &setup->options;

	setup->store = (struct chunk_store){
		.compression = request->save.compression,
		.rules = { .given = mount->pin_folder, .has_warned = true },
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	mount->live.generation.store = &setup->store;
	mount->pins = false;
	if (!request->has_align)
		mount->live.generation.layout.align = 0;
}

int mount_set_up(struct mount_setup *setup, const struct request *request,
		 const struct mount_options *asked, const struct env *env, struct error *err)
{
	const char *snapshots = asked->reflink_folder ?: asked->pin_folder;
	struct mount_options *mount = &setup->options;
	struct recipe *recipe = &setup->builder.recipe;
	int r = builder_init(&setup->builder, request, env, err);

	recipe->is_live = true;
	if (r == 0)
		r = inherited_record(&recipe->inherited, err);
	if (r == 0 && snapshots)
		r = builder_resolve_folder(&setup->builder, &snapshots, err);
	if (r == 0)
		r = builder_open(&setup->builder, snapshots, err);
	if (r < 0)
		return r;
	*mount = *asked;
	mount->source = recipe->sources.count > 0 && recipe->sources.items[0].path
				? recipe->sources.items[0].path
				: "vcpio";
	mount->pins |= mount->pin_folder != NULL;
	mount->keeps_holes = request->save.copy.keeps_holes;
	mount->mode = request->save.mode;
	mount->live.recipe = recipe;
	mount->live.generation.layout = request->layout;
	mount->live.diagnostics = env->diagnostics;
	mount->live.mtimes = &setup->mtimes;
	warn_of_idle_options(mount);
	r = add_folders(setup, err) ?: open_mtimes(setup, err);
	if (r == 0 && request->save.compression.compressor)
		set_up_store(setup, request);
	return r;
}

void mount_setup_cleanup(struct mount_setup *setup)
{
	chunk_store_cleanup(&setup->store);
	builder_cleanup(&setup->builder);
}
