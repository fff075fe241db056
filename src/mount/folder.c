/* The folders that hold the mount's own names. */
#include <sys/stat.h>

#include "mount/server.h"

static ino_t ino_of(const struct names *names, fuse_ino_t id)
{
	return id_without_host(id) == FUSE_ROOT_ID ? INO_ROOT : names_of_node(names, id)->ino;
}

static int folder_stat(struct server *server, fuse_ino_t id, struct stat *st)
{
	*st = server_attributes(server, id, ino_of(&server->names, id), S_IFDIR | 0555);
	return 0;
}

void folder_reply_entry(fuse_req_t req, fuse_ino_t id)
{
	struct server *server = server_of(req);
	const struct node_operations *operations = operations_of(server, id);
	struct fuse_entry_param entry = {
		.ino = id,
		.attr_timeout = operations->stat_timeout,
		.entry_timeout = operations->name_timeout,
	};
	int r = operations->enter ? operations->enter(server, &entry.ino) : 0;

	if (r < 0) {
		reply_status(req, r);
		return;
	}
	r = operations->stat(server, entry.ino, &entry.attr);
	if (r < 0)
		reply_status(req, r);
	else
		r = fuse_reply_entry(req, &entry);
	if (r < 0 && operations->enter)
		operations->forget(server, entry.ino, 1);
}

static void folder_lookup(fuse_req_t req, fuse_ino_t id, const char *text)
{
	const struct name *name = names_find(&server_of(req)->names, id, text);

	if (name)
		folder_reply_entry(req, id_in_host(name->id, id / HOST_STRIDE));
	else
		reply_status(req, -ENOENT);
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
		{ .folder = folder, .text = ".", .ino = ino_of(names, id), .type = S_IFDIR },
		{ .folder = folder, .text = "..", .ino = INO_ROOT, .type = S_IFDIR },
	};
	char buffer[KIB];
	size_t used = 0;

	size = MIN(size, sizeof(buffer));
	for (size_t i = offset; i < COUNT_OF(dots) + names->count; i++) {
		const struct name *name =
			i < COUNT_OF(dots) ? &dots[i] : &names->items[i - COUNT_OF(dots)];
		struct stat st = { .st_ino = ino_in_host(name->ino, id / HOST_STRIDE),
				   .st_mode = name->type };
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
	.stat = folder_stat,
	.requests = { .lookup = folder_lookup, .opendir = folder_open, .readdir = folder_read },
};
