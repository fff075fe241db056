/* The root of a mount with --each. It keeps no list: its names are those that the folder has now.
 */
#include "mount/fleet.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

#include "image/access.h"
#include "mount/live/snapshot_folder.h"
#include "mount/server.h"

/* A listing makes no hosts, and so has no numbers for them. libfuse uses this one likewise. */
#define INO_UNKNOWN 0xffffffff
#define LISTING_SIZE (4 * KIB)

static int open_each(const struct server *server, int flags, struct stat *st)
{
	AUTO_CLOSE int fd = open(server->options->live.each, flags | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 || fstat(fd, st) < 0 ? negative_errno() : fd_take(&fd);
}

static bool may_be_host(const struct server *server, const struct stat *each, const char *name)
{
	return *name != '.' && !recipe_leaves_out(server->options->live.recipe, each, name);
}

/* The kernel makes lookups in one folder take turns, so this must not wait for a slow child. */
static int check_child(const struct server *server, const char *name)
{
	const int flags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC;
	struct stat st;
	AUTO_CLOSE int each = open_each(server, O_PATH, &st);

	if (each < 0)
		return each;
	return may_be_host(server, &st, name)
		       ? checked(statx(each, name, flags, 0, &(struct statx){ 0 }))
		       : -ENOENT;
}

static void fleet_lookup(fuse_req_t req, fuse_ino_t id, const char *name)
{
	struct server *server = server_of(req);
	struct host *host;
	int r;

	if (server->out && strcmp(name, FLEET_OUT_NAME) == 0) {
		folder_reply_entry(req, NODE_ID(KIND_OUT, 0));
		return;
	}
	r = check_child(server, name);
	if (r == 0)
		r = host_find_or_add(server, name, &host);
	if (r != 0)
		reply_status(req, r);
	else
		folder_reply_entry(req, id_in_host(FUSE_ROOT_ID, host->number));
}

/* One link tells find that the subfolders are not counted. */
static int fleet_stat(struct server *server, fuse_ino_t id, struct stat *st)
{
	*st = server_attributes(server, id, INO_ROOT, S_IFDIR | 0555);
	st->st_nlink = 1;
	return 0;
}

/* The names of the hosts are no more public than their folder is. */
static int check_may_list(fuse_req_t req)
{
	const struct server *server = server_of(req);
	uid_t caller = fuse_req_ctx(req)->uid;
	struct stat st;
	struct access_target target = {
		.folder = AT_FDCWD, .location = "", .name = server->options->live.each, .st = &st
	};
	char real[PATH_MAX];

	if (!realpath(server->options->live.each, real) || stat(real, &st) < 0)
		return negative_errno();
	target.name = real;
	return caller == 0 || caller == server->uid ||
			       (access_is_public(&target, S_IROTH) && access_reaches_all(real))
		       ? 0
		       : -EACCES;
}

static void fleet_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	int r = check_may_list(req);

	if (r < 0)
		reply_status(req, r);
	else
		fuse_reply_open(req, file);
}

static bool is_listed(const struct server *server, const struct stat *each, const char *name)
{
	return may_be_host(server, each, name) || strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

/* The offsets are those of the folder itself. Returns how much of `buffer` is used. */
static int fill_listing(fuse_req_t req, off_t offset, char *buffer, size_t size)
{
	struct stat each;
	AUTO_CLOSE int fd = open_each(server_of(req), O_RDONLY, &each);
	uint64_t entries[LISTING_SIZE / sizeof(uint64_t)];
	size_t used = 0;
	ssize_t got = 0;

	if (fd < 0 || lseek(fd, offset, SEEK_SET) < 0)
		return fd < 0 ? fd : negative_errno();
	while (used == 0 && (got = getdents64(fd, entries, sizeof(entries))) > 0) {
		for (ssize_t at = 0; at < got;) {
			const struct dirent64 *entry = (const void *)((char *)entries + at);
			struct stat st = { .st_ino = INO_UNKNOWN, .st_mode = S_IFDIR };
			size_t needed = 0;

			if (is_listed(server_of(req), &each, entry->d_name))
				needed = fuse_add_direntry(req, buffer + used, size - used,
							   entry->d_name, &st, entry->d_off);
			if (needed > size - used)
				return (int)used;
			used += needed;
			at += entry->d_reclen;
		}
	}
	return got < 0 ? negative_errno() : (int)used;
}

static void fleet_read(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
		       struct fuse_file_info *file)
{
	char buffer[LISTING_SIZE];
	int r = fill_listing(req, offset, buffer, MIN(size, sizeof(buffer)));

	if (r < 0)
		reply_status(req, r);
	else
		fuse_reply_buf(req, buffer, r);
}

const struct node_operations fleet_operations = {
	.stat = fleet_stat,
	.requests = { .lookup = fleet_lookup, .opendir = fleet_open, .readdir = fleet_read },
};

void fleet_sweep(const struct mount_options *options)
{
	char folder[PATH_MAX];

	if (!realpath(options->live.each, folder))
		return;
	for (char *end = strchr(folder, 0); end; end = strrchr(folder, '/')) {
		*end = 0;
		snapshot_folder_sweep(*folder ? folder : "/");
	}
}
