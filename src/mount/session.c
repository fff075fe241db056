#include "mount/session.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>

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

bool session_admits_others(const struct server *server)
{
	return server->uid == 0 || has_option(server->options, "allow_other");
}

bool session_is_read_only(const struct server *server)
{
	return has_option(server->options, "ro");
}

static int add_fuse_options(const struct server *server, char **joined)
{
	const struct mount_options *options = server->options;
	AUTO_FREE char *source = NULL;
	int r = asprintf(&source, "fsname=%s", options->source) < 0;

	if (r)
		source = NULL;
	array_each(option, &options->fuse_options)
		r |= fuse_opt_add_opt(joined, *option);
	if (options->skips_atime)
		r |= fuse_opt_add_opt(joined, "noatime");
	if (session_admits_others(server))
		r |= fuse_opt_add_opt(joined, "allow_other");
	r |= fuse_opt_add_opt(joined, "nosuid,nodev,default_permissions,subtype=vcpio");
	return r || fuse_opt_add_opt_escaped(joined, source) ? -ENOMEM : 0;
}

static int mount_session(struct server *server, struct error *err)
{
	const char *mountpoint = server->options->mountpoint;
	AUTO_FREE char *joined = NULL;
	int r = add_fuse_options(server, &joined);
	char *arguments[] = { "vcpio", "-o", joined, NULL };
	struct fuse_args args = FUSE_ARGS_INIT(3, arguments);

	if (r < 0)
		return error_memory(err);
	fuse_messages.err = err;
	fuse_messages.diagnostics = server->options->live.diagnostics;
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

/* libfuse does not know this flag, and fusermount3 would refuse it. */
static void forbid_symlinks(const struct mount_options *options)
{
	struct mount_attr attributes = { .attr_set = MOUNT_ATTR_NOSYMFOLLOW };
	int r = mount_is_descriptor(options->mountpoint)
			? -EPERM
			: checked(mount_setattr(AT_FDCWD, options->mountpoint, 0, &attributes,
						sizeof(attributes)));

	if (r < 0)
		diagnose_warning(options->live.diagnostics, "mount-option", "",
				 "nosymfollow is not applied: %s", strerror(-r));
}

int session_open(struct server *server, struct error *err)
{
	const struct mount_options *options = server->options;
	int r = mount_session(server, err);

	if (r < 0)
		return r;
	if (options->forbids_symlinks)
		forbid_symlinks(options);
	if (mount_is_descriptor(options->mountpoint) &&
	    !(has_option(options, "nosuid") && has_option(options, "nodev")))
		diagnose_warning(options->live.diagnostics, "mount-option", "",
				 "vcpio did not make this mount, and cannot make it nosuid and "
				 "nodev; give both options");
	return 0;
}

int session_serve(struct server *server, struct error *err)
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

void session_close(struct server *server)
{
	if (!server->session)
		return;
	fuse_session_unmount(server->session);
	fuse_remove_signal_handlers(server->session);
	fuse_session_destroy(server->session);
}
