/*
 * The mount's own symlinks. The kernel passes no clone to a FUSE server, but it follows a link to a
 * real folder, and there any program can clone. That takes two links, reflink -> .snapshot -> the
 * folder, so that ls and find, which read only the first, do not cause a snapshot to be made.
 */
#include <string.h>

#include "mount/archive.h"
#include "mount/requester.h"

static int link_stat(struct server *server, fuse_ino_t id, struct stat *st)
{
	const struct name *name = names_of_node(&server->names, id);

	*st = server_attributes(server, id, name->ino, S_IFLNK | ACCESSPERMS);
	st->st_size = name->target ? (off_t)strlen(name->target) : 0;
	return 0;
}

/* out is for the mounting user alone, even as a link. */
static void read_fixed(fuse_req_t req, fuse_ino_t id)
{
	const struct server *server = server_of(req);
	const struct name *name = names_of_node(&server->names, id);

	if (name->ino == INO_OUT && fuse_req_ctx(req)->uid != server->uid)
		reply_status(req, -EACCES);
	else
		fuse_reply_readlink(req, name->target);
}

const struct node_operations link_operations = {
	.stat = link_stat,
	.requests = { .readlink = read_fixed },
};

/* Sets *folder as named_snapshot_provide() does. Only a reader may have one made. */
static int provide_snapshot(fuse_req_t req, struct host *host, char **folder)
{
	struct server *server = server_of(req);
	struct copy_options options = requester_snapshot_options(req, server->options->keeps_holes);
	AUTO(generation) struct generation *generation = NULL;
	struct error err = { 0 };
	struct stat st;

	if (live_current(host->live, &generation) < 0)
		return -EIO;
	st = archive_attributes(server, host, generation);
	if (!requester_is_granted(req, &st, R_OK) ||
	    named_snapshot_provide(host->snapshot, generation, &options, folder, &err) == 0)
		return 0;
	return host_note_failure(server, host, generation, &err);
}

/* Whoever cannot have the real file gets the virtual one, and is let in or refused as for that. */
static void read_snapshot(fuse_req_t req, fuse_ino_t id)
{
	AUTO_FREE char *folder = NULL;
	struct host *host = host_of(server_of(req), id);
	int r = provide_snapshot(req, host, &folder);

	idle_note_use(&server_of(req)->idle, host);
	if (r < 0)
		reply_status(req, r);
	else
		fuse_reply_readlink(req, folder && requester_can_reach(req, folder) ? folder
										    : VIRTUAL_NAME);
}

const struct node_operations snapshot_link_operations = {
	.stat = link_stat,
	.requests = { .readlink = read_snapshot },
};
