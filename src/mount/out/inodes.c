#include "mount/out/inodes.h"

#include <fcntl.h>

#include "base/threads.h"

#define DEVICE_SHIFT 40

struct out_inode {
	fuse_ino_t id;
	dev_t dev;
	ino_t ino;
	mode_t type; /* 0 once it is removed */
	/* Where it was last seen; NULL for the top. Parents lead to the top without a loop. */
	struct out_inode *parent;
	char *name;
	uint64_t lookups;
	size_t children; /* which keep it, even if the kernel has forgotten it */
	unsigned opens;
	int fd; /* while it is open */
};

struct out_tree {
	int top;
	dev_t dev;
	struct place mountpoint;

	pthread_mutex_t lock; /* of the rest */
	struct table by_id, by_identity;
	fuse_ino_t next_id;
};

static void inode_free(struct out_inode *inode)
{
	fd_cleanup(&inode->fd);
	free(inode->name);
	free(inode);
}

void out_tree_free(struct out_tree *tree)
{
	if (!tree)
		return;
	table_each(slot, &tree->by_id)
		inode_free(slot->item);
	table_cleanup(&tree->by_id);
	table_cleanup(&tree->by_identity);
	fd_cleanup(&tree->top);
	free(tree);
}

DEFINE_AUTO(out_tree, out_tree_free)

static bool has_identity(const void *item, const void *key)
{
	const struct out_inode *inode = item;
	const struct stat *st = key;

	return inode->ino == st->st_ino && inode->dev == st->st_dev &&
	       inode->type == (st->st_mode & S_IFMT);
}

static struct out_inode *add(struct out_tree *tree, const struct stat *st)
{
	struct out_inode *inode = calloc(1, sizeof(*inode));

	if (!inode)
		return NULL;
	*inode = (struct out_inode){ .id = tree->next_id,
				     .dev = st->st_dev,
				     .ino = st->st_ino,
				     .type = st->st_mode & S_IFMT,
				     .fd = -1 };
	tree->next_id += KIND_COUNT;
	if (table_add(&tree->by_id, inode->id, inode) == 0) {
		if (table_add(&tree->by_identity, inode->ino, inode) == 0)
			return inode;
		table_remove(&tree->by_id, inode->id, inode);
	}
	free(inode);
	return NULL;
}

int out_tree_new(const char *folder, const char *mountpoint, struct out_tree **result,
		 struct error *err)
{
	AUTO(out_tree) struct out_tree *tree = calloc(1, sizeof(*tree));
	struct stat st;

	if (!tree)
		return error_memory(err);
	tree->top = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (tree->top < 0 || fstat(tree->top, &st) < 0)
		return error_errno(err, "%s: cannot be the --outdir", folder);
	tree->dev = st.st_dev;
	tree->next_id = KIND_OUT;
	pthread_mutex_init(&tree->lock, NULL);
	place_of(mountpoint, &tree->mountpoint);
	if (!add(tree, &st))
		return error_memory(err);
	*result = TAKE(tree);
	return 0;
}

static struct out_inode *find(const struct out_tree *tree, fuse_ino_t id)
{
	return table_find(&tree->by_id, id, NULL, NULL);
}

static struct out_inode *find_identity(const struct out_tree *tree, const struct stat *st)
{
	return table_find(&tree->by_identity, st->st_ino, has_identity, st);
}

/* Copies the inode for use without the lock. Sets *path, or else returns a new descriptor. */
static int copy_inode(struct out_tree *tree, fuse_ino_t id, struct out_inode *copy, char **path)
{
	LOCKED(&tree->lock);
	const struct out_inode *inode = find(tree, id);
	size_t size = 0;

	if (!inode)
		return -ESTALE;
	*copy = *inode;
	if (inode->fd >= 0)
		return checked(fcntl(inode->fd, F_DUPFD_CLOEXEC, 0));
	for (const struct out_inode *at = inode; at->parent; at = at->parent)
		size += strlen(at->name) + 1;
	*path = size > 0 ? malloc(size) : strdup(".");
	for (const struct out_inode *at = inode; *path && at->parent; at = at->parent) {
		size -= strlen(at->name) + 1;
		*stpcpy(*path + size, at->name) = at == inode ? '\0' : '/';
	}
	return *path ? 0 : -ENOMEM;
}

int out_tree_reach(struct out_tree *tree, fuse_ino_t id)
{
	struct out_inode inode = { 0 };
	AUTO_FREE char *path = NULL;
	int r = copy_inode(tree, id, &inode, &path);
	AUTO_CLOSE int fd = -1;
	struct stat st;

	if (!path)
		return r;
	fd = path_open(tree->top, path, O_PATH);
	if (fd < 0)
		return fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP ? -ESTALE : fd;
	if (fstat(fd, &st) < 0)
		return negative_errno();
	return has_identity(&inode, &st) ? fd_take(&fd) : -ESTALE;
}

/* Frees the inode if nothing keeps it, and then each parent that only it kept. */
static void prune(struct out_tree *tree, struct out_inode *inode)
{
	while (inode && inode->id != KIND_OUT && inode->lookups == 0 && inode->children == 0) {
		struct out_inode *parent = inode->parent;

		table_remove(&tree->by_id, inode->id, inode);
		if (inode->type)
			table_remove(&tree->by_identity, inode->ino, inode);
		inode_free(inode);
		if (parent)
			parent->children--;
		inode = parent;
	}
}

/* Records where the inode is now. A bind mount or unseen moves can put a folder below itself. */
static int place(struct out_tree *tree, struct out_inode *inode, fuse_ino_t folder,
		 const char *name)
{
	struct out_inode *parent = find(tree, folder), *former = inode->parent;
	char *copy;

	if (!parent)
		return -ESTALE;
	if (parent == former && strcmp(inode->name, name) == 0)
		return 0;
	for (const struct out_inode *above = parent; above; above = above->parent)
		if (above == inode)
			return -ELOOP;
	copy = strdup(name);
	if (!copy)
		return -ENOMEM;
	free(inode->name);
	inode->name = copy;
	inode->parent = parent;
	parent->children++;
	if (former)
		former->children--;
	prune(tree, former);
	return 0;
}

int out_tree_remember(struct out_tree *tree, fuse_ino_t parent, const char *name,
		      const struct stat *st, fuse_ino_t *id)
{
	LOCKED(&tree->lock);
	struct out_inode *inode = find_identity(tree, st);
	int r;

	if (!inode && !(inode = add(tree, st)))
		return -ENOMEM;
	r = place(tree, inode, parent, name);
	if (r < 0) {
		prune(tree, inode);
		return r;
	}
	inode->lookups++;
	*id = inode->id;
	return 0;
}

void out_tree_forget(struct server *server, fuse_ino_t id, uint64_t count)
{
	struct out_tree *tree = server->out;
	LOCKED(&tree->lock);
	struct out_inode *inode = find(tree, id);

	if (inode)
		inode->lookups -= MIN(count, inode->lookups);
	prune(tree, inode);
}

int out_tree_opened(struct out_tree *tree, fuse_ino_t id, int fd)
{
	LOCKED(&tree->lock);
	struct out_inode *inode = find(tree, id);

	if (!inode)
		return -ESTALE;
	if (inode->opens == 0 &&
	    (inode->fd = open(path_of_fd(fd, NULL).text, O_PATH | O_CLOEXEC)) < 0)
		return negative_errno();
	inode->opens++;
	return 0;
}

void out_tree_closed(struct out_tree *tree, fuse_ino_t id)
{
	LOCKED(&tree->lock);
	struct out_inode *inode = find(tree, id);

	if (inode && --inode->opens == 0)
		fd_cleanup(&inode->fd);
}

/* On failure the old place stays; it is found stale, and the kernel looks the name up again. */
void out_tree_moved(struct out_tree *tree, const struct stat *st, fuse_ino_t parent,
		    const char *name)
{
	LOCKED(&tree->lock);
	struct out_inode *inode = find_identity(tree, st);

	if (inode)
		place(tree, inode, parent, name);
}

void out_tree_removed(struct out_tree *tree, const struct stat *folder)
{
	LOCKED(&tree->lock);
	struct out_inode *inode = find_identity(tree, folder);

	if (!inode || inode->id == KIND_OUT)
		return;
	table_remove(&tree->by_identity, inode->ino, inode);
	inode->type = 0;
}

bool out_tree_hides(const struct out_tree *tree, int folder, const char *name)
{
	struct stat st;

	return strcmp(name, tree->mountpoint.name) == 0 && fstat(folder, &st) == 0 &&
	       place_is(&tree->mountpoint, &st, name);
}

ino_t out_tree_ino(const struct out_tree *tree, dev_t dev, ino_t ino)
{
	return (ino + INO_OUT) ^ (dev == tree->dev ? 0 : (ino_t)dev << DEVICE_SHIFT);
}
