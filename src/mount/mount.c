/* The life of a mount: setting it up, serving, and taking it down. */
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "live/pin_folder.h"
#include "mount/out/inodes.h"
#include "mount/server.h"

/* Lookups wait for a refresh, each on a thread, and reads and interrupts must still get one. */
#define THREADS_SERVING_MAX 256
#define THREADS_IDLE_MAX 16
/* Freed generations go back to the system, and request buffers do not. */
#define MMAP_THRESHOLD ((int)(4 * MIB))

/* libfuse's logger takes no context. Its messages go into an error at first, later to `warn`. */
static struct {
	struct error *err;
	warn_fn warn;
} fuse_messages;

PRINTF(2, 0) static void take_message(enum fuse_log_level level, const char *format, va_list args)
{
	char text[512];

	vsnprintf(text, sizeof(text), format, args);
	text[strcspn(text, "\n")] = '\0';
	if (fuse_messages.err)
		error_record(fuse_messages.err, -EIO, false, "%s", text);
	else
		fuse_messages.warn("%s", text);
}

static int add_fuse_options(const struct mount_options *options, char **joined)
{
	AUTO_FREE char *source = NULL;
	int r = asprintf(&source, "fsname=%s", options->source) < 0;

	if (r)
		source = NULL;
	array_each(option, &options->fuse_options)
		r |= fuse_opt_add_opt(joined, *option);
	if (geteuid() == 0)
		r |= fuse_opt_add_opt(joined, "allow_other");
	r |= fuse_opt_add_opt(joined, "nosuid,nodev,default_permissions,subtype=vcpio");
	return r || fuse_opt_add_opt_escaped(joined, source) ? -ENOMEM : 0;
}

static int open_session(struct server *server, struct error *err)
{
	const char *mountpoint = server->options->mountpoint;
	AUTO_FREE char *joined = NULL;
	int r = add_fuse_options(server->options, &joined);
	char *arguments[] = { "vcpio", "-o", joined, NULL };
	struct fuse_args args = FUSE_ARGS_INIT(3, arguments);

	if (r < 0)
		return error_memory(err);
	fuse_messages.err = err;
	fuse_messages.warn = server->options->live.warn;
	fuse_set_log_func(take_message);
	server->session =
		fuse_session_new(&args, &server_requests, sizeof(server_requests), server);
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

static int serve(struct server *server, struct error *err)
{
	struct fuse_loop_config *config = fuse_loop_cfg_create();
	int r;

	if (!config)
		return error_memory(err);
	fuse_loop_cfg_set_max_threads(config, THREADS_SERVING_MAX);
	fuse_loop_cfg_set_idle_threads(config, THREADS_IDLE_MAX);
	server->options->ready(server->options->context);
	r = fuse_session_loop_mt(server->session, config);
	fuse_loop_cfg_destroy(config);
	/* A positive result is the signal that asked for the end. */
	return r < 0 ? error_cause(err, r, "%s: cannot go on serving", server->options->mountpoint)
		     : 0;
}

static int prepare_pins(struct server *server, struct error *err)
{
	const struct mount_options *options = server->options;
	AUTO(generation) struct generation *first = NULL;
	int r = live_current(server->live, &first);

	if (r < 0)
		return error_cause(err, r, "the sources cannot be read");
	return pin_folder_choose(first->layout, options->pin_folder, options->live.warn,
				 &server->pin_folder, err);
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
	if (server->session) {
		fuse_session_unmount(server->session);
		fuse_remove_signal_handlers(server->session);
		fuse_session_destroy(server->session);
	}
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
		options,
		.uid = geteuid(),
		.gid = getegid(),
		.started = time(NULL),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	int r;

	prepare_process();
	names_init(&server.names, options);
	r = options->outdir ? out_tree_new(options->outdir, options->mountpoint, &server.out, err)
			    : 0;
	if (r == 0)
		r = live_new(&options->live, &server.live, err);
	if (r == 0 && options->pins)
		r = prepare_pins(&server, err);
	if (r == 0)
		r = open_session(&server, err);
	return r < 0 ? r : serve(&server, err);
}
