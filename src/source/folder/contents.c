#include "source/folder/contents.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

#include "base/mounts.h"
#include "base/text.h"
#include "format/newc.h"
#include "image/access.h"

/* What contents_load() works with. */
struct reader {
	const struct contents_request *request;
	struct contents *contents;
	struct error *err;
	int fd;
	struct stat st;
	uid_t self;
};

void contents_release(struct contents *contents)
{
	if (!contents || atomic_fetch_sub(&contents->references, 1) > 1)
		return;
	free(contents->nodes);
	free(contents->folders.items);
	free(contents->names.items);
	arena_cleanup(&contents->arena);
	free(contents);
}

static int compare_with_node(const void *name, const void *node)
{
	return strcmp(name, ((const struct node *)node)->name);
}

const struct node *contents_find(const struct contents *contents, const char *name)
{
	if (!contents || contents->count == 0)
		return NULL;
	return bsearch(name, contents->nodes, contents->count, sizeof(struct node),
		       compare_with_node);
}

static bool can_vouch(const struct watcher *watcher, const struct contents *contents)
{
	return contents && watcher && !watcher->distrusts_all && contents->self.watch != 0;
}

static bool contents_is_current(const struct contents *contents, const struct watcher *watcher)
{
	if (!can_vouch(watcher, contents) ||
	    watcher->saw_change(watcher, contents->self.watch, NULL))
		return false;
	for (size_t i = 0; contents->watches_files && i < contents->count; i++)
		if (watcher->saw_change(watcher, contents->nodes[i].watch, NULL))
			return false;
	return true;
}

static bool node_is_current(const struct reader *reader, const struct node *node)
{
	const struct watcher *watcher = reader->request->watcher;
	const struct contents *previous = reader->request->previous;

	/* An inode's number can come back at once after it was deleted; its watch cannot. */
	return node && can_vouch(watcher, previous) &&
	       previous->self.watch == reader->contents->self.watch &&
	       !watcher->saw_change(watcher, previous->self.watch, node->name) &&
	       !watcher->saw_change(watcher, node->watch, NULL);
}

static int watch(const struct reader *reader, const char *name)
{
	struct watcher *watcher = reader->request->watcher;

	return watcher ? watcher->watch(watcher, reader->fd, name) : 0;
}

static int open_folder(struct reader *reader)
{
	const struct contents_request *request = reader->request;
	int fd = path_open(AT_FDCWD, request->location, O_RDONLY | O_DIRECTORY);

	if (fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP || fd == -EOWNMOUNT)
		return error_changed(reader->err, request->location);
	if (fd < 0)
		return error_cause(reader->err, fd, "%s: cannot read this folder",
				   request->location);
	reader->fd = fd;
	/* Watch first and look afterwards, so that no change falls between the two. */
	reader->contents->self.watch = watch(reader, NULL);
	if (fstat(fd, &reader->st) < 0)
		return error_errno(reader->err, "%s: cannot stat", request->location);
	if (reader->st.st_dev != request->identity->dev ||
	    reader->st.st_ino != request->identity->ino)
		return error_changed(reader->err, request->location);
	return 0;
}

static int describe_self(struct reader *reader)
{
	const struct contents_request *request = reader->request;
	struct contents *contents = reader->contents;
	struct access_target target = {
		.folder = reader->fd, .location = request->location, .name = ".", .st = &reader->st
	};

	contents->path = arena_string(&contents->arena, request->path);
	contents->self.location = arena_string(&contents->arena, request->location);
	if (!contents->path || !contents->self.location)
		return error_memory(reader->err);
	contents->self.name = path_name(contents->path);
	contents->watches_files = request->watcher && request->watcher->watches_files;
	node_describe(&contents->self, &reader->st, request->recipe->rules, request->owner);
	if (!access_is_public(&target, S_IROTH | S_IXOTH))
		contents->private_node = &contents->self;
	return 0;
}

/* Gathers the names, one after the other, and returns how many there are. */
static int read_names(struct reader *reader)
{
	uint64_t buffer[4 * KIB];
	int count = 0;
	ssize_t size;

	while ((size = TEMP_FAILURE_RETRY(getdents64(reader->fd, buffer, sizeof(buffer)))) > 0) {
		for (ssize_t at = 0; at < size;) {
			const struct dirent64 *entry = (const void *)((char *)buffer + at);
			const char *name = entry->d_name;

			at += entry->d_reclen;
			if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
			    recipe_leaves_out(reader->request->recipe, &reader->st, name))
				continue;
			if (bytes_append(&reader->contents->names, name, strlen(name) + 1) < 0)
				return error_memory(reader->err);
			count++;
		}
		if (count > ENTRIES_MAX)
			return error_set(reader->err, -E2BIG, "%s: has more than %d entries",
					 reader->request->location, ENTRIES_MAX);
	}
	if (size < 0 && errno == ENOENT)
		return error_changed(reader->err, reader->request->location);
	if (size < 0)
		return error_errno(reader->err, "%s: cannot read this folder",
				   reader->request->location);
	return count;
}

static int fail(const struct reader *reader, const char *name, int code, const char *what)
{
	AUTO_FREE char *path = path_join(reader->request->location, name);

	if (!path)
		return error_memory(reader->err);
	if (code == -ENOENT || code == -ECHANGED)
		return error_changed(reader->err, path);
	return error_cause(reader->err, code, "%s: %s", path, what);
}

static bool is_excluded(const struct reader *reader, const char *name, bool is_folder)
{
	const char *folder = reader->request->path;
	char path[NEWC_NAME_MAX + NAME_MAX + 2];

	if (reader->request->recipe->rules->excludes.count == 0 || strlen(name) > NAME_MAX)
		return false;
	stpcpy(*folder ? stpcpy(stpcpy(path, folder), "/") : path, name);
	return recipe_excludes(reader->request->recipe, path, is_folder);
}

static int check_name(const struct reader *reader, const char *name)
{
	const char *folder = reader->request->path;
	size_t length = strlen(name);

	if (length > NAME_MAX || strlen(folder) + (*folder != '\0') + length > NEWC_NAME_MAX)
		return fail(reader, name, -ENAMETOOLONG,
			    "the kernel would drop it; shorten or exclude it");
	if (!*folder && strcmp(name, NEWC_TRAILER) == 0)
		return error_set(reader->err, -EINVAL,
				 "%s/%s: this name ends a cpio archive; rename or exclude it",
				 reader->request->location, name);
	return 0;
}

static int examine_file(const struct reader *reader, struct node *node, const struct stat *st)
{
	struct access_target target = {
		.folder = reader->fd, .location = node->location, .name = node->name, .st = st
	};
	int r = access_check_readable(&target, reader->self);

	if (r < 0)
		return fail(reader, node->name, r, "cannot read");
	if (!access_is_public(&target, S_IROTH))
		node->flags |= NODE_PRIVATE;
	/* A mount scans again and again, so it asks only of files that can use capabilities. */
	if ((!reader->request->recipe->is_live || mode_is_executable(st->st_mode)) &&
	    access_has_capabilities(&target))
		node->flags |= NODE_CAPABLE;
	return node_admit_file(node, reader->err);
}

/* Returns 1, or 0 if the name is gone or unwanted. */
static int stat_wanted(const struct reader *reader, struct node *node, struct stat *st)
{
	int r;

	if (is_excluded(reader, node->name, false))
		return 0;
	r = checked(fstatat(reader->fd, node->name, st, AT_SYMLINK_NOFOLLOW));
	if (r == 0 && reader->contents->watches_files && !S_ISDIR(st->st_mode)) {
		node->watch = watch(reader, node->name);
		r = checked(fstatat(reader->fd, node->name, st, AT_SYMLINK_NOFOLLOW));
	}
	if (r == -ENOENT || r == -EOWNMOUNT)
		return 0;
	if (r < 0)
		return fail(reader, node->name, r, "cannot stat");
	if (!S_ISDIR(st->st_mode))
		return 1;
	/* Two mounts within each other's sources would each wait for the other's scan. */
	return !is_excluded(reader, node->name, true) &&
	       (st->st_dev == reader->st.st_dev || !mounts_is_vcpio(st->st_dev));
}

/* Returns 1, or 0 if the name is gone or unwanted. */
static int examine(const struct reader *reader, struct node *node)
{
	struct stat st;
	int r = stat_wanted(reader, node, &st);

	if (r <= 0)
		return r;
	r = check_name(reader, node->name);
	if (r < 0)
		return r;
	node_describe(node, &st, reader->request->recipe->rules, reader->request->owner);
	if (node_hides_console(node, reader->request->path, strlen(reader->request->path)))
		return 0;
	if (st.st_nlink > 1 && !S_ISDIR(st.st_mode))
		node->flags |= NODE_ALIASED;
	if (S_ISREG(st.st_mode))
		r = examine_file(reader, node, &st);
	else if (S_ISLNK(st.st_mode) &&
		 (r = node_read_target(node, reader->fd, node->name, &reader->contents->arena)) < 0)
		return fail(reader, node->name, r, "cannot read this symlink");
	return r < 0 ? r : 1;
}

static int add_node(struct reader *reader, const char *name)
{
	struct contents *contents = reader->contents;
	struct node *node = &contents->nodes[contents->count];
	const struct node *old = contents_find(reader->request->previous, name);
	bool kept = node_is_current(reader, old) && !S_ISLNK(old->mode);
	bool is_entered;
	int r = 1;

	*node = kept ? *old : (struct node){ .flags = NODE_IN_FOLDER };
	node->name = name;
	node->location = contents->self.location;
	if (!kept)
		r = examine(reader, node);
	if (r <= 0)
		return r;
	if (!contents->private_node && node->flags & NODE_PRIVATE)
		contents->private_node = node;
	is_entered = S_ISDIR(node->mode) && (!reader->request->recipe->rules->one_file_system ||
					     node->stamp.dev == reader->st.st_dev);
	if (is_entered && array_push(&contents->folders, contents->count) < 0)
		return error_memory(reader->err);
	contents->count++;
	return 0;
}

static int add_nodes(struct reader *reader, size_t count)
{
	struct contents *contents = reader->contents;
	AUTO_FREE const char **sorted = calloc(count, sizeof(*sorted));
	const char *name = contents->names.items;
	int r = 0;

	contents->nodes = reallocarray(NULL, count, sizeof(struct node));
	if (!sorted || !contents->nodes)
		return error_memory(reader->err);
	for (size_t i = 0; i < count; name += strlen(name) + 1)
		sorted[i++] = name;
	qsort(sorted, count, sizeof(*sorted), text_compare);
	/* A name that is renamed over while the folder is being read can come twice. */
	for (size_t i = 0; i < count && r == 0; i++)
		if (i == 0 || strcmp(sorted[i - 1], sorted[i]) != 0)
			r = add_node(reader, sorted[i]);
	return r;
}

static bool is_same_node(const struct node *a, const struct node *b)
{
	return node_equal(a, b) && stamp_equal(&a->stamp, &b->stamp) && a->watch == b->watch;
}

static bool is_same_listing(const struct contents *a, const struct contents *b)
{
	bool is_same = a && a->count == b->count && is_same_node(&a->self, &b->self) &&
		       a->watches_files == b->watches_files &&
		       (a->private_node == &a->self) == (b->private_node == &b->self) &&
		       strcmp(a->self.location, b->self.location) == 0;

	for (size_t i = 0; is_same && i < a->count; i++)
		is_same = is_same_node(&a->nodes[i], &b->nodes[i]);
	return is_same;
}

static struct contents *contents_hold(const struct contents *contents)
{
	atomic_fetch_add(&((struct contents *)contents)->references, 1);
	return (struct contents *)contents;
}

int contents_load(const struct contents_request *request, struct contents **result,
		  struct error *err)
{
	AUTO(contents) struct contents *contents = NULL;
	struct reader reader = { .request = request, .err = err, .fd = -1 };
	int r;

	if (contents_is_current(request->previous, request->watcher)) {
		*result = contents_hold(request->previous);
		return 0;
	}
	reader.self = geteuid();
	reader.contents = contents = calloc(1, sizeof(*contents));
	if (!contents)
		return error_memory(err);
	atomic_init(&contents->references, 1);
	r = open_folder(&reader);
	if (r == 0)
		r = describe_self(&reader);
	if (r == 0)
		r = read_names(&reader);
	if (r > 0)
		r = add_nodes(&reader, r);
	fd_cleanup(&reader.fd);
	if (r < 0)
		return r;
	/* An empty folder has no secret, whatever its mode. */
	if (contents->count == 0)
		contents->private_node = NULL;
	/* A mount that scans would otherwise hold a whole tree for each generation and each look.
	 */
	*result = is_same_listing(request->previous, contents) ? contents_hold(request->previous)
							       : TAKE(contents);
	return 0;
}
