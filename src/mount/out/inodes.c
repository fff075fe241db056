#include "mount/out/inodes.h"

#include <stdio.h>
#include <string.h>

#include "base/threads.h"

#define DEVICE_SHIFT 40

struct out_inode {
	fuse_ino_t id;
	dev_t dev;
	ino_t ino;
	mode_t type; /* 0 once it is removed */
	char *path;  /* "" for the top */
	uint64_t lookups;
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
	if (!inode)
		return;
	fd_cleanup(&inode->fd);
	free(inode->path);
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
	*inode = (struct out_inode){ tree->next_id, st->st_dev, st->st_ino, st->st_mode & S_IFMT,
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
	struct out_inode *top;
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
	top = add(tree, &st);
	if (!top || !(top->path = strdup("")))
		return error_memory(err);
	*result = TAKE(tree);
	return 0;
}

static struct out_inode *find(const struct out_tree *tree, fuse_ino_t id)
{
	return table_find(&tree->by_id, id, NULL, NULL);
}

/* Copies the inode, with a path or a descriptor of the copy's own, for use without the lock. */
static int copy_inode(struct out_tree *tree, fuse_ino_t id, struct out_inode *copy)
{
	const struct out_inode *inode;
	LOCKED(&tree->lock);

	inode = find(tree, id);
	if (!inode)
		return -ESTALE;
	*copy = *inode;
	copy->path = NULL;
	if (inode->fd >= 0)
		return copy->fd = checked(fcntl(inode->fd, F_DUPFD_CLOEXEC, 0));
	copy->path = strdup(*inode->path ? inode->path : ".");
	return copy->path ? 0 : -ENOMEM;
}

int out_tree_reach(struct out_tree *tree, fuse_ino_t id)
{
	struct out_inode inode = { 0 };
	int r = copy_inode(tree, id, &inode);
	AUTO_FREE char *path = inode.path;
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

static char *path_of(const struct out_tree *tree, struct out_name name)
{
	const struct out_inode *parent = find(tree, name.parent);

	return parent ? path_join(parent->path, name.name) : NULL;
}

int out_tree_remember(struct out_tree *tree, fuse_ino_t parent, const char *name,
		      const struct stat *st, fuse_ino_t *id)
{
	AUTO_FREE char *path = NULL;
	struct out_inode *inode;
	LOCKED(&tree->lock);

	path = path_of(tree, (struct out_name){ parent, name });
	inode = table_find(&tree->by_identity, st->st_ino, has_identity, st);
	if (inode && inode->id == KIND_OUT)
		return -ELOOP; /* the top, mounted below itself */
	if (!path || (!inode && !(inode = add(tree, st))))
		return -ENOMEM;
	free(inode->path);
	inode->path = TAKE(path);
	inode->lookups++;
	*id = inode->id;
	return 0;
}

void out_tree_forget(struct out_tree *tree, fuse_ino_t id, uint64_t count)
{
	struct out_inode *inode;
	LOCKED(&tree->lock);

	inode = find(tree, id);
	if (!inode || id == KIND_OUT || (inode->lookups -= MIN(count, inode->lookups)) > 0)
		return;
	table_remove(&tree->by_id, id, inode);
	table_remove(&tree->by_identity, inode->ino, inode);
	inode_free(inode);
}

int out_tree_opened(struct out_tree *tree, fuse_ino_t id, int fd)
{
	struct out_inode *inode;
	LOCKED(&tree->lock);

	inode = find(tree, id);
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
	struct out_inode *inode;
	LOCKED(&tree->lock);

	inode = find(tree, id);
	if (inode && --inode->opens == 0)
		fd_cleanup(&inode->fd);
}

/* Without memory the old path stays; it is found stale, and the kernel looks the name up again. */
static bool rebase(struct out_inode *inode, const char *from, const char *to)
{
	char *path;

	if (!path_is_within(inode->path, from))
		return false;
	if (asprintf(&path, "%s%s", to, inode->path + strlen(from)) >= 0) {
		free(inode->path);
		inode->path = path;
	}
	return true;
}

void out_tree_renamed(struct out_tree *tree, struct out_name from, struct out_name to,
		      bool exchanged)
{
	AUTO_FREE char *before = NULL, *after = NULL;
	LOCKED(&tree->lock);

	before = path_of(tree, from);
	after = path_of(tree, to);
	if (!before || !after)
		return;
	table_each(slot, &tree->by_id)
		if (!rebase(slot->item, before, after) && exchanged)
			rebase(slot->item, after, before);
}

void out_tree_removed(struct out_tree *tree, const struct stat *folder)
{
	struct out_inode *inode;
	LOCKED(&tree->lock);

	inode = table_find(&tree->by_identity, folder->st_ino, has_identity, folder);
	if (inode)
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
