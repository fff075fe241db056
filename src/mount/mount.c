/* The life of a mount: loading its first archive, serving, and cleaning up. */
#include "mount/mount.h"

#include <malloc.h>

#include <sys/auxv.h>

#include <sys/resource.h>

#include "mount/out/inodes.h"

/* Freed generations go back to the system, and request buffers do not. */
#define MMAP_THRESHOLD ((int)(4 * MIB))

/* Loads the sources on the command line, and says at once what can be told about snapshots. */
static int prepare_hosts(struct server *server, struct error *err)
{
	const struct mount_options *options = server->options;
	struct chunk_store *store = options->live.generation.store;
	AUTO(generation) struct generation *first = NULL;
	char folder[PATH_MAX];
	struct host *host;
	int r;

	server->snapshot_options = (struct named_snapshot_options){
		.name = options->name,
		.place = options->reflink_folder ? options->reflink_folder : options->pin_folder,
		.is_wanted = options->as_link || options->reflink_folder,
		.outers = &server->outer_folders,
		.mode = options->mode,
		.gid = group_for(&options->mode, server->gid),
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
	else if (first && store && options->pin_folder)
		r = snapshot_place_for_pins(first->layout, &store->rules, &server->pin_place, err);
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
		   options->as_link && r == 0 && !mount_has_option(options, "ro"));
	return 0;
}

static void server_cleanup(struct server *server)
{
	/* Early, so that whoever sees the mount go can unmount the sources' filesystem too. */
	hosts_stop(server);
	session_close(server);
	outer_folders_cleanup(&server->outer_folders);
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
		.outer_folders = { .admits_others = mount_admits_others(options),
				   .diagnostics = options->live.diagnostics,
				   .lock = PTHREAD_MUTEX_INITIALIZER },
		.started = time(NULL),
		.hosts.lock = PTHREAD_MUTEX_INITIALIZER,
		.idle = { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER },
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};

	struct rlimit limit;
	int r;

	mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
	mallopt(M_TRIM_THRESHOLD, 2 * MMAP_THRESHOLD);
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	umask(0); /* the kernel has applied the caller's to what is made in out/ */
	r = seal_guard_start(&server.outer_folders.guard, err);
	if (r == 0 && options->outdir)
		r = out_tree_new(options->outdir, options->mountpoint, &server.out, err);
	if (r == 0)
		r = prepare_hosts(&server, err);
	if (r == 0)
		r = hosts_start_idle_thread(&server, err);
	if (r == 0)
		r = session_open(&server, err);
	if (r < 0)
		return r;
	options->ready(options->context);
	return session_serve(&server, err);
}
