/* The life of a mount: setting it up, serving, and taking it down. */
#include <malloc.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include "base/text.h"
#include "live/snapshot_place.h"
#include "mount/out/inodes.h"
#include "mount/session.h"

/* Freed generations go back to the system, and request buffers do not. */
#define MMAP_THRESHOLD ((int)(4 * MIB))

bool mount_is_descriptor(const char *mountpoint)
{
	return text_starts_with(mountpoint, "/dev/fd/");
}

static int prepare_pins(struct server *server, struct error *err)
{
	const struct mount_options *options = server->options;
	AUTO(generation) struct generation *first = live_latest(server->live);

	return snapshot_place_for_pins(first->layout, options->pin_folder, options->live.warn,
				       &server->pin_folder, err);
}

static int prepare_reflink(struct server *server, struct error *err)
{
	const struct mount_options *options = server->options;
	struct named_snapshot_options named = {
		.name = options->name,
		.place = options->reflink_folder ? options->reflink_folder : options->pin_folder,
		.is_wanted = options->as_link || options->reflink_folder,
		.admits_others = session_admits_others(server),
		.mode = options->mode,
		.gid = server->gid,
		.warn = options->live.warn,
	};

	return named_snapshot_new(server->live, &named, &server->snapshot, err);
}

/* A copy from a real file into the mount would come as plain writes, and share nothing. */
static bool is_out_a_link(const struct server *server)
{
	AUTO_FREE char *obstacle =
		server->options->as_link ? named_snapshot_obstacle(server->snapshot) : NULL;

	return server->options->as_link && !obstacle && !session_is_read_only(server);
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
	/* First, so that whoever sees the mount go can unmount the sources' filesystem too. */
	named_snapshot_free(server->snapshot);
	session_close(server);
	archive_forget_all(server);
	status_close_all(server);
	out_tree_free(server->out);
	live_free(server->live);
	free(server->pin_folder);
	error_cleanup(&server->last_failure);
}

int mount_run(const struct mount_options *options, struct error *err)
{
	AUTO(server)
	struct server server = {
		.options = options,
		/* As the kernel has them, whatever fakeroot says. */
		.uid = getauxval(AT_EUID),
		.gid = getauxval(AT_EGID),
		.started = time(NULL),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	int r;

	prepare_process();
	r = options->outdir ? out_tree_new(options->outdir, options->mountpoint, &server.out, err)
			    : 0;
	if (r == 0)
		r = live_new(&options->live, &server.live, err);
	if (r == 0 && options->pins)
		r = prepare_pins(&server, err);
	if (r == 0 && mount_name_allows_reflink(options->name))
		r = prepare_reflink(&server, err);
	if (r < 0)
		return r;
	names_init(&server.names, options, is_out_a_link(&server));
	r = session_open(&server, err);
	return r < 0 ? r : session_serve(&server, err);
}
