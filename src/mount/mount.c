/* The life of a mount: setting it up, serving, and taking it down. */
#include "mount/mount.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include "base/text.h"
#include "mount/fleet.h"
#include "mount/out/inodes.h"
#include "mount/session.h"

/* Freed generations go back to the system, and request buffers do not. */
#define MMAP_THRESHOLD ((int)(4 * MIB))

bool mount_is_descriptor(const char *mountpoint)
{
	return text_starts_with(mountpoint, "/dev/fd/");
}

static struct named_snapshot_options snapshot_options_of(struct server *server)
{
	const struct mount_options *options = server->options;

	return (struct named_snapshot_options){
		.name = options->name,
		.place = options->reflink_folder ? options->reflink_folder : options->pin_folder,
		.is_wanted = options->as_link || options->reflink_folder,
		.admits_others = session_admits_others(server),
		.mode = options->mode,
		.gid = server->gid,
		.diagnostics = options->live.diagnostics,
		.told = &server->told_of_snapshots,
	};
}

/* Says what can be told from the first generation of the sources on the command line. */
static int examine_first(struct server *server, struct host *host, struct error *err)
{
	const struct mount_options *options = server->options;
	AUTO(generation) struct generation *first = live_latest(host->live);
	int r = options->pins ? snapshot_place_for_pins(first->layout, &server->pin_rules,
							&server->pin_place, err)
			      : 0;

	if (r == 0 && host->snapshot)
		named_snapshot_prepare(host->snapshot);
	return r;
}

/* A copy from a real file into the mount would come as plain writes, and share nothing. */
static bool is_out_a_link(const struct server *server, const struct host *first)
{
	AUTO_FREE char *obstacle =
		first->snapshot ? named_snapshot_obstacle(first->snapshot) : NULL;

	return server->options->as_link && !obstacle && !session_is_read_only(server);
}

static int prepare_hosts(struct server *server, struct error *err)
{
	struct host *first;
	int r;

	server->snapshot_options = snapshot_options_of(server);
	r = host_add_first(server, err);
	if (r < 0)
		return r;
	first = host_of(server, FUSE_ROOT_ID);
	if (first->live)
		r = examine_first(server, first, err);
	else if (server->options->pin_folder)
		r = snapshot_place_check_given(server->options->pin_folder, err);
	if (server->options->live.each)
		fleet_sweep(server->options);
	names_init(&server->names, server->options, is_out_a_link(server, first));
	return r;
}

static void prepare_process(void)
{
	struct rlimit limit;

	mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
	mallopt(M_TRIM_THRESHOLD, 2 * MMAP_THRESHOLD);
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
	umask(0); /* the kernel has applied the caller's to what is made in out/ */
}

static void server_cleanup(struct server *server)
{
	idle_stop(&server->idle);
	/* Early, so that whoever sees the mount go can unmount the sources' filesystem too. */
	hosts_remove_snapshots(&server->hosts);
	session_close(server);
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
	int r;

	prepare_process();
	r = options->outdir ? out_tree_new(options->outdir, options->mountpoint, &server.out, err)
			    : 0;
	if (r == 0)
		r = prepare_hosts(&server, err);
	if (r == 0)
		r = idle_start(&server, err);
	if (r == 0)
		r = session_open(&server, err);
	return r < 0 ? r : session_serve(&server, err);
}
