/* The life of a mount: loading its first archive, mounting through libfuse, serving, and ending. */
#include "mount/mount.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mount.h>
#include <sys/resource.h>

#include "mount/out/inodes.h"

/* Freed generations go back to the system, and request buffers do not. */
#define MMAP_THRESHOLD ((int)(4 * MIB))
/* Lookups wait for a refresh, each on a thread, and reads and interrupts must still get one. */
#define THREADS_SERVING_MAX 256
#define THREADS_IDLE_MAX 16

/* libfuse's logger takes no context. Its messages go into an error at first, later to the sink. */
static struct {
	struct error *err;
	struct diagnostics *diagnostics;
} fuse_messages;

PRINTF(2, 0) static void take_message(enum fuse_log_level level, const char *format, va_list args)
{
	char text[512];

	vsnprintf(text, sizeof(text), format, args);
	text[strcspn(text, "\n")] = '\0';
	if (fuse_messages.err)
		error_record(fuse_messages.err, -EIO, false, "%s", text);
	else
		diagnose_warning(fuse_messages.diagnostics, "fuse", "", "%s", text);
}

static bool has_option(const struct mount_options *options, const char *wanted)
{
	array_each(option, &options->fuse_options)
		if (strcmp(*option, wanted) == 0)
			return true;
	return false;
}

/* Whether users other than the mounting one may come to the mount. */
static bool admits_others(const struct server *server)
{
	return server->uid == 0 || has_option(server->options, "allow_other");
}

/* Loads the sources on the command line, and says at once what can be told about snapshots. */
static int prepare_hosts(struct server *server, struct error *err)
{
	const struct mount_options *options = server->options;
	AUTO(generation) struct generation *first = NULL;
	char folder[PATH_MAX];
	struct host *host;
	int r;

	server->snapshot_options = (struct named_snapshot_options){
		.name = options->name,
		.place = options->reflink_folder ? options->reflink_folder : options->pin_folder,
		.is_wanted = options->as_link || options->reflink_folder,
		.admits_others = admits_others(server),
		.mode = options->mode,
		.gid = server->gid,
		.diagnostics = options->live.diagnostics,
		.told = &server->told_of_snapshots,
	};
	r = host_add(server, NULL, err);
	if (r < 0)
		return r;
	host = host_of(server, FUSE_ROOT_ID);
	first = host->live ? live_latest(host->live) : NULL;
	if (first && options->pins)
		r = snapshot_place_for_pins(first->layout, &server->pin_rules, &server->pin_place,
					    err);
	else if (options->pin_folder)
		r = snapshot_place_check_given(options->pin_folder, err);
	if (r == 0 && host->snapshot)
		r = named_snapshot_prepare(host->snapshot, err);
	if (r < 0)
		return r;
	/* A killed mount may have left snapshots above the children of --each. */
	if (options->live.each && realpath(options->live.each, folder)) {
		for (char *end = strchr(folder, 0); end; end = strrchr(folder, '/')) {
			*end = 0;
			snapshot_folder_sweep(*folder ? folder : "/");
		}
	}
	/* Copying a snapshot into the mount would share nothing, so out is then a link. */
	names_init(&server->names, options,
		   options->as_link && r == 0 && !has_option(options, "ro"));
	return 0;
}

/* Sets server->session, which is to be closed even if this fails. */
static int mount_session(struct server *server, struct error *err)
{
	const struct mount_options *options = server->options;
	const char *mountpoint = options->mountpoint;
	struct fuse_lowlevel_ops requests = requests_table();
	AUTO_FREE char *source = text_join("fsname=", options->source), *joined = NULL;
	struct fuse_args args;
	int r = 0;

	array_each(option, &options->fuse_options)
		r |= fuse_opt_add_opt(&joined, *option);
	if (options->skips_atime)
		r |= fuse_opt_add_opt(&joined, "noatime");
	if (admits_others(server))
		r |= fuse_opt_add_opt(&joined, "allow_other");
	r |= fuse_opt_add_opt(&joined, "nosuid,nodev,default_permissions,subtype=vcpio");
	if (r || !source || fuse_opt_add_opt_escaped(&joined, source))
		return error_memory(err);
	args = (struct fuse_args){ .argc = 3, .argv = (char *[]){ "vcpio", "-o", joined, NULL } };
	fuse_messages.err = err;
	fuse_messages.diagnostics = server->options->live.diagnostics;
	fuse_set_log_func(take_message);
	server->session = fuse_session_new(&args, &requests, sizeof(requests), server);
	fuse_opt_free_args(&args);
	if (!server->session || fuse_set_signal_handlers(server->session) < 0 ||
	    fuse_session_mount(server->session, mountpoint) < 0)
		r = -EIO;
	fuse_messages.err = NULL;
	if (r < 0 && err->code == 0)
		return error_set(err, r,
				 "%s: cannot mount; is fuse3 installed, and the folder yours?",
				 mountpoint);
	return r < 0 ? error_context(err, r, "%s: cannot mount", mountpoint) : 0;
}

/* Applies the options that libfuse cannot, or warns that they are not in force. */
static void harden(const struct mount_options *options)
{
	struct mount_attr attributes = { .attr_set = MOUNT_ATTR_NOSYMFOLLOW };
	bool is_ours = !mount_is_descriptor(options->mountpoint);
	int r = 0;

	/* libfuse does not know this flag, and fusermount3 would refuse it. */
	if (options->forbids_symlinks)
		r = is_ours ? checked(mount_setattr(AT_FDCWD, options->mountpoint, 0, &attributes,
						    sizeof(attributes)))
			    : -EPERM;
	if (r < 0)
		diagnose_warning(options->live.diagnostics, "mount-option", "",
				 "nosymfollow is not applied: %s", strerror(-r));
	if (!is_ours && !(has_option(options, "nosuid") && has_option(options, "nodev")))
		diagnose_warning(options->live.diagnostics, "mount-option", "",
				 "vcpio did not make this mount, and cannot make it nosuid and "
				 "nodev; give both options");
}

static void server_cleanup(struct server *server)
{
	/* Early, so that whoever sees the mount go can unmount the sources' filesystem too. */
	hosts_stop(server);
	if (server->session) {
		fuse_session_unmount(server->session);
		fuse_remove_signal_handlers(server->session);
		fuse_session_destroy(server->session);
	}
	hosts_cleanup(&server->hosts);
	status_close_all(server);
	out_tree_free(server->out);
}

int mount_run(const struct mount_options *options, struct error *err)
{
	AUTO(server)
	struct server server = {
		.options = options,
		/* As the kernel has them, whatever fakeroot says. */
		.uid = getauxval(AT_EUID),
		.gid = getauxval(AT_EGID),
		.pin_rules = { .given = options->pin_folder,
			       .diagnostics = options->live.diagnostics },
		.started = time(NULL),
		.hosts.lock = PTHREAD_MUTEX_INITIALIZER,
		.idle = { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER },
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	struct fuse_loop_config *config;
	struct rlimit limit;
	int r;

	mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
	mallopt(M_TRIM_THRESHOLD, 2 * MMAP_THRESHOLD);
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	umask(0); /* the kernel has applied the caller's to what is made in out/ */
	r = options->outdir ? out_tree_new(options->outdir, options->mountpoint, &server.out, err)
			    : 0;
	if (r == 0)
		r = prepare_hosts(&server, err);
	if (r == 0)
		r = hosts_start_idle_thread(&server, err);
	if (r == 0)
		r = mount_session(&server, err);
	if (r < 0)
		return r;
	harden(options);
	config = fuse_loop_cfg_create();
	if (!config)
		return error_memory(err);
	fuse_loop_cfg_set_max_threads(config, THREADS_SERVING_MAX);
	fuse_loop_cfg_set_idle_threads(config, THREADS_IDLE_MAX);
	options->ready(options->context);
	r = fuse_session_loop_mt(server.session, config);
	fuse_loop_cfg_destroy(config);
	/* A positive result is the signal that asked for the end. */
	return r < 0 ? error_cause(err, r, "%s: cannot go on serving", options->mountpoint) : 0;
}
