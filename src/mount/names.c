/* The names that the mount makes up itself, the folders that hold them, and its fixed symlinks. */
#include <stdio.h>

#include "mount/server.h"

#define MODE_FOLDER (S_IFDIR | 0555)
#define MODE_LINK (S_IFLNK | ACCESSPERMS)

bool mount_name_allows_reflink(const char *archive)
{
	return strcmp(archive, REFLINK_NAME) != 0 && strcmp(archive, SNAPSHOT_NAME) != 0 &&
	       strcmp(archive, VIRTUAL_NAME) != 0;
}

/* Adds a name to the root, and returns it for any further details. */
static struct name *add(struct names *names, const char *text, enum node_kind kind, ino_t ino,
			mode_t mode)
{
	struct name *name = &names->items[names->count++];

	assert(names->count <= COUNT_OF(names->items));
	*name = (struct name){
		.folder = FUSE_ROOT_ID,
		.text = text,
		.id = NODE_ID(kind, kind == KIND_OUT || ino == INO_ROOT ? 0 : ino),
		.ino = ino,
		.mode = mode,
	};
	return name;
}

void names_init(struct names *names, const struct mount_options *options, bool out_is_link)
{
	snprintf(names->archive_target, sizeof(names->archive_target), REFLINK_NAME "/%s",
		 options->name);
	if (options->as_link)
		add(names, options->name, KIND_LINK, INO_ARCHIVE_LINK, MODE_LINK)->target =
			names->archive_target;
	else
		add(names, options->name, KIND_ARCHIVE, INO_ARCHIVE, S_IFREG);
	/* An archive that has one of these names hides that half. */
	if (options->live.each && strcmp(options->name, COMMON_HALF_NAME) != 0)
		add(names, COMMON_HALF_NAME, KIND_COMMON_HALF, INO_ARCHIVE, S_IFREG);
	if (options->live.each && strcmp(options->name, HOST_HALF_NAME) != 0)
		add(names, HOST_HALF_NAME, KIND_HOST_HALF, INO_ARCHIVE, S_IFREG);
	/* An error in it may name a path that others have no business knowing. */
	add(names, STATUS_NAME, KIND_STATUS, INO_STATUS, S_IFREG | S_IRUSR);
	if (options->outdir && out_is_link)
		add(names, OUT_NAME, KIND_LINK, INO_OUT, MODE_LINK)->target = options->outdir;
	else if (options->outdir && options->live.each)
		add(names, OUT_NAME, KIND_LINK, INO_OUT, MODE_LINK)->target = "../" FLEET_OUT_NAME;
	else if (options->outdir)
		add(names, OUT_NAME, KIND_OUT, INO_OUT, S_IFDIR);
	/*
	 * The kernel passes no clone to a FUSE server, but it follows a link to a real folder, and
	 * there any program can clone. That takes two links, reflink -> .snapshot -> the folder, so
	 * that ls and find, which read only the first, do not cause a snapshot to be made.
	 */
	if (mount_name_allows_reflink(options->name)) {
		struct name *folder =
			add(names, VIRTUAL_NAME, KIND_FOLDER, INO_VIRTUAL, MODE_FOLDER);

		folder->is_hidden = true;
		add(names, options->name, KIND_ARCHIVE, INO_ARCHIVE, S_IFREG)->folder = folder->id;
		add(names, SNAPSHOT_NAME, KIND_SNAPSHOT_LINK, INO_SNAPSHOT, MODE_LINK)->is_hidden =
			true;
		add(names, REFLINK_NAME, KIND_LINK, INO_REFLINK, MODE_LINK)->target = SNAPSHOT_NAME;
	}
	add(names, "", KIND_FOLDER, INO_ROOT, MODE_FOLDER)->folder = 0; /* the root is in none */
}

/* `id` may be of any host. */
static const struct name *name_of(const struct names *names, fuse_ino_t id)
{
	const struct name *name = names->items;

	while (name->id != id_without_host(id)) {
		name++;
		assert(name < names->items + names->count);
	}
	return name;
}

struct stat names_attributes(const struct server *server, fuse_ino_t id, ino_t ino, mode_t mode)
{
	struct timespec time = { .tv_sec = server->started };

	return (struct stat){
		.st_ino = ino_in_host(ino, id / HOST_STRIDE),
		.st_mode = mode,
		.st_nlink = S_ISDIR(mode) ? 2 : 1,
		.st_uid = server->uid,
		.st_gid = server->gid,
		.st_atim = time,
		.st_mtim = time,
		.st_ctim = time,
	};
}

int names_stat(struct server *server, fuse_ino_t id, struct stat *st)
{
	const struct name *name = name_of(&server->names, id);

	*st = names_attributes(server, id, name->ino, name->mode);
	st->st_size = name->target ? (off_t)strlen(name->target) : 0;
	return 0;
}

static int folder_find(struct server *server, fuse_ino_t id, const char *text, fuse_ino_t *child)
{
	const struct names *names = &server->names;

	for (const struct name *name = names->items; name < names->items + names->count; name++)
		if (name->folder == id_without_host(id) && strcmp(name->text, text) == 0) {
			*child = id_in_host(name->id, id / HOST_STRIDE);
			return 0;
		}
	return -ENOENT;
}

static void folder_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	fuse_reply_open(req, file);
}

static void folder_read(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
			struct fuse_file_info *file)
{
	const struct names *names = &server_of(req)->names;
	fuse_ino_t folder = id_without_host(id);
	const struct name dots[] = {
		{ .folder = folder, .text = ".", .ino = name_of(names, id)->ino, .mode = S_IFDIR },
		{ .folder = folder, .text = "..", .ino = INO_ROOT, .mode = S_IFDIR },
	};
	char buffer[KIB];
	size_t used = 0;

	size = MIN(size, sizeof(buffer));
	for (size_t i = offset; i < COUNT_OF(dots) + names->count; i++) {
		const struct name *name =
			i < COUNT_OF(dots) ? &dots[i] : &names->items[i - COUNT_OF(dots)];
		struct stat st = { .st_ino = ino_in_host(name->ino, id / HOST_STRIDE),
				   .st_mode = name->mode };
		size_t needed;

		if (name->folder != folder || name->is_hidden)
			continue;
		needed = fuse_add_direntry(req, buffer + used, size - used, name->text, &st,
					   (off_t)i + 1);
		if (needed > size - used)
			break;
		used += needed;
	}
	fuse_reply_buf(req, buffer, used);
}

const struct node_operations folder_operations = {
	.stat = names_stat,
	.find = folder_find,
	.requests = { .opendir = folder_open, .readdir = folder_read },
};

/* out is for the mounting user alone, even as a link. */
static void link_read(fuse_req_t req, fuse_ino_t id)
{
	const struct server *server = server_of(req);
	const struct name *name = name_of(&server->names, id);

	if (name->ino == INO_OUT && fuse_req_ctx(req)->uid != server->uid)
		reply_status(req, -EACCES);
	else
		fuse_reply_readlink(req, name->target);
}

const struct node_operations link_operations = {
	.stat = names_stat,
	.requests = { .readlink = link_read },
};

void names_reply_listing(fuse_req_t req, int fd, size_t size, off_t offset, listing_fn shows)
{
	uint64_t entries[KIB];
	char reply[sizeof(entries)];
	struct stat folder;
	size_t used = 0;
	ssize_t got = fstat(fd, &folder) < 0 || lseek(fd, offset, SEEK_SET) < 0 ? -1 : 1;

	size = MIN(size, sizeof(reply));
	/* An empty reply would end the listing, so it reads on until there is a name to show. */
	while (used == 0 && got > 0 && (got = getdents64(fd, entries, size)) > 0) {
		for (ssize_t at = 0; at < got;) {
			const struct dirent64 *entry = (const void *)((char *)entries + at);
			struct stat st = { 0 };
			size_t needed = 0;

			if (shows(server_of(req), fd, &folder, entry, &st))
				needed = fuse_add_direntry(req, reply + used, size - used,
							   entry->d_name, &st, entry->d_off);
			if (needed > size - used)
				break;
			used += needed;
			at += entry->d_reclen;
		}
	}
	if (got < 0)
		reply_status(req, negative_errno());
	else
		fuse_reply_buf(req, reply, used);
}
