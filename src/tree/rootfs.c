#include "tree/rootfs.h"

#define MODEL_SIZE_MAX (1536 * MIB)

struct lookup {
	struct rootfs *fs;
	const struct node *implied;
	unsigned symlinks;
};

void rootfs_init(struct rootfs *fs)
{
	static const struct node root = { .name = "",
					  .mode = S_IFDIR | S_ISVTX | 0777,
					  .flags = NODE_BUILTIN };

	*fs = (struct rootfs){ .root_inode = { .node = &root, .links = 1 } };
	fs->root = (struct dentry){ .name = "", .inode = &fs->root_inode };
}

static uint32_t links_of(const struct rootfs *fs, const struct node *node, uint32_t links)
{
	return fs->is_lower_unpacked && node->flags & NODE_LINKED ? MAX(links, 2) : links;
}

static void copy_up(const struct rootfs *fs, struct dentry *dentry, const struct dentry *lower)
{
	struct inode *inode = dentry->inode;

	*inode = *lower->inode;
	inode->links = links_of(fs, inode->node, inode->links);
	inode->lower = inode->first ? lower->inode : NULL;
	inode->first = NULL;
	dentry->from = lower->from;
	if (fs->is_lower_unpacked)
		dentry->from.layer = inode->graft_from.layer = 0;
}

void rootfs_lay_over(struct rootfs *fs, const struct rootfs *lower, bool is_unpacked)
{
	fs->lower = lower;
	fs->is_lower_unpacked = is_unpacked;
	copy_up(fs, &fs->root, &lower->root);
}

void rootfs_cleanup(struct rootfs *fs)
{
	free(fs->dentries.items);
	table_cleanup(&fs->by_name);
	arena_cleanup(&fs->arena);
}

bool rootfs_is_overwhelmed(const struct rootfs *fs)
{
	return fs->lacks_memory || fs->dentries.count > ENTRIES_MAX ||
	       fs->arena.size > MODEL_SIZE_MAX || fs->symlink_steps > SYMLINK_STEPS_MAX;
}

static uint64_t hash_of(const struct dentry *key)
{
	return hash_string(key->name, (uintptr_t)key->folder);
}

static bool same_place(const void *item, const void *key)
{
	const struct dentry *a = item, *b = key;

	return a->folder == b->folder && strcmp(a->name, b->name) == 0;
}

struct dentry *rootfs_find(const struct rootfs *fs, const struct inode *folder, const char *name)
{
	struct dentry key = { .folder = (struct inode *)folder, .name = name };

	return folder->first ? table_find(&fs->by_name, hash_of(&key), same_place, &key) : NULL;
}

static const struct dentry *existing_child(const struct rootfs *fs, const struct dentry *folder,
					   const char *name)
{
	const struct dentry *dentry = folder ? rootfs_find(fs, folder->inode, name) : NULL;

	return dentry && dentry->inode ? dentry : NULL;
}

const struct dentry *rootfs_descend(const struct rootfs *fs, const char *path)
{
	const struct dentry *at = &fs->root;
	char copy[NEWC_NAMESIZE_MAX];
	char *rest = copy;

	stpcpy(copy, path);
	while (at && rest && *rest)
		at = existing_child(fs, at, strsep(&rest, "/"));
	return at;
}

const struct dentry *rootfs_counterpart(const struct rootfs *fs, const struct dentry *other)
{
	return other->parent
		       ? existing_child(fs, rootfs_counterpart(fs, other->parent), other->name)
		       : &fs->root;
}

static struct dentry *add(struct rootfs *fs, struct dentry *folder, const char *name)
{
	struct dentry *dentry = arena_new(&fs->arena, struct dentry);

	name = arena_string(&fs->arena, name);
	if (!dentry || !name)
		return NULL;
	*dentry = (struct dentry){ .parent = folder, .folder = folder->inode, .name = name };
	if (array_push(&fs->dentries, dentry) < 0 ||
	    table_add(&fs->by_name, hash_of(dentry), dentry) < 0)
		return NULL;
	dentry->next = folder->inode->first;
	folder->inode->first = dentry;
	return dentry;
}

static void set_graft(struct inode *folder, const struct folder *graft,
		      const struct provenance *from)
{
	folder->graft = graft;
	folder->graft_from = *from;
	folder->children += graft->contents->count;
	folder->newest_layer = from->layer;
}

/* Gives a dentry to a name of the graft, which is counted among the folder's children already. */
static struct dentry *add_from_graft(struct rootfs *fs, struct dentry *folder, size_t index)
{
	struct inode *inode = arena_new(&fs->arena, struct inode);
	const struct folder *below;
	const struct node *node = folder_node(folder->inode->graft, index, &below);
	struct dentry *dentry = inode ? add(fs, folder, node->name) : NULL;

	fs->lacks_memory |= !dentry;
	if (!dentry)
		return NULL;
	*inode = (struct inode){ .node = node, .links = links_of(fs, node, 1) };
	dentry->inode = inode;
	dentry->from = folder->inode->graft_from;
	if (below)
		set_graft(inode, below, &dentry->from);
	return dentry;
}

/* A name that is unlinked below gets a dentry too, since that hides it in the graft. */
static struct dentry *add_from_lower(struct rootfs *fs, struct dentry *folder,
				     const struct dentry *lower)
{
	struct inode *inode = arena_new(&fs->arena, struct inode);
	struct dentry *dentry = inode ? add(fs, folder, lower->name) : NULL;

	fs->lacks_memory |= !dentry;
	fs->has_met_unlinked |= !lower->inode;
	if (!dentry || !lower->inode)
		return NULL;
	dentry->inode = inode;
	copy_up(fs, dentry, lower);
	return dentry;
}

struct dentry *rootfs_child(struct rootfs *fs, struct dentry *folder, const char *name)
{
	const struct inode *inode = folder->inode;
	struct dentry *dentry = rootfs_find(fs, inode, name);
	const struct node *node;

	if (dentry)
		return dentry->inode ? dentry : NULL;
	if (inode->lower && (dentry = rootfs_find(fs->lower, inode->lower, name)))
		return add_from_lower(fs, folder, dentry);
	node = inode->graft ? contents_find(inode->graft->contents, name) : NULL;
	return node ? add_from_graft(fs, folder, node - inode->graft->contents->nodes) : NULL;
}

struct dentry *rootfs_reach(struct rootfs *fs, const char *path, size_t length)
{
	struct dentry *at = &fs->root;

	for (const char *end = path + length; path < end && dentry_is(at, S_IFDIR);) {
		size_t size = strcspn(path, "/");
		char name[NAME_MAX + 1];

		assert(size <= NAME_MAX);
		*(char *)mempcpy(name, path, size) = '\0';
		at = rootfs_child(fs, at, name);
		path += size + 1;
	}
	return at;
}

size_t inode_count_grafted(const struct inode *folder)
{
	const struct contents *contents = folder->graft ? folder->graft->contents : NULL;
	size_t count = contents ? contents->count : 0;

	for (const struct dentry *child = folder->first; contents && child; child = child->next)
		count -= contents_find(contents, child->name) != NULL;
	return count;
}

void rootfs_expand(struct rootfs *fs, struct dentry *folder)
{
	const struct folder *graft = folder->inode->graft;
	const struct inode *lower = TAKE(folder->inode->lower);

	for (const struct dentry *child = lower ? lower->first : NULL; child; child = child->next)
		if (!rootfs_find(fs, folder->inode, child->name))
			add_from_lower(fs, folder, child);
	for (size_t i = 0; graft && i < graft->contents->count; i++)
		if (!rootfs_find(fs, folder->inode, graft->contents->nodes[i].name))
			add_from_graft(fs, folder, i);
	folder->inode->graft = NULL;
}

void rootfs_graft(struct rootfs *fs, struct dentry *folder, const struct folder *graft)
{
	assert(!folder->inode->graft);
	set_graft(folder->inode, graft, &fs->from);
	for (const struct dentry *child = folder->inode->first; child; child = child->next)
		folder->inode->children -= contents_find(graft->contents, child->name) != NULL;
}

void rootfs_unlink(struct dentry *dentry)
{
	if (!dentry->inode)
		return;
	dentry->inode->links--;
	dentry->folder->children--;
	dentry->inode = NULL;
}

struct dentry *rootfs_link(struct rootfs *fs, struct dentry *folder, const char *name,
			   struct inode *inode)
{
	struct dentry *dentry =
		rootfs_child(fs, folder, name) ?: rootfs_find(fs, folder->inode, name);

	if (!dentry)
		dentry = add(fs, folder, name);
	fs->lacks_memory |= !dentry;
	if (!dentry)
		return NULL;
	rootfs_unlink(dentry);
	dentry->inode = inode;
	dentry->from = fs->from;
	inode->links++;
	folder->inode->children++;
	folder->inode->newest_layer = fs->from.layer;
	return dentry;
}

struct dentry *rootfs_create(struct rootfs *fs, struct dentry *folder, const char *name,
			     const struct node *node)
{
	struct inode *inode = arena_new(&fs->arena, struct inode);

	fs->lacks_memory |= !inode;
	if (!inode)
		return NULL;
	inode->node = node;
	return rootfs_link(fs, folder, name, inode);
}

static int follow(struct lookup *lookup, struct dentry **at, const char *path, size_t length);

static int step(struct lookup *lookup, struct dentry **at, const char *name)
{
	struct dentry *next;
	const struct node *node;

	if (!dentry_is(*at, S_IFDIR))
		return -ENOTDIR;
	if (strcmp(name, "..") == 0 && (*at)->parent)
		*at = (*at)->parent;
	if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
		return 0;
	next = rootfs_child(lookup->fs, *at, name);
	if (!next && lookup->implied)
		next = rootfs_create(lookup->fs, *at, name, lookup->implied);
	if (!next)
		return lookup->implied ? -ENOMEM : -ENOENT;
	if (lookup->fs->trail && array_push(lookup->fs->trail, next) < 0)
		lookup->fs->lacks_memory = true;
	node = next->inode->node;
	next->followed_in = S_ISLNK(node->mode) ? lookup->fs->lookups : 0;
	if (S_ISLNK(node->mode) && ++lookup->symlinks <= SYMLINKS_MAX)
		return follow(lookup, at, node->target, node->size);
	*at = next;
	return S_ISLNK(node->mode) ? -ELOOP : 0;
}

static int follow(struct lookup *lookup, struct dentry **at, const char *path, size_t length)
{
	const char *end = path + length;
	int r = 0;

	if (length > 0 && *path == '/')
		*at = &lookup->fs->root;
	while (r == 0 && path < end) {
		size_t size = MIN(strcspn(path, "/"), (size_t)(end - path));
		char name[NAME_MAX + 1];

		if (size > NAME_MAX)
			return -ENAMETOOLONG;
		*(char *)mempcpy(name, path, size) = '\0';
		lookup->fs->symlink_steps += lookup->symlinks > 0;
		if (size > 0)
			r = step(lookup, at, name);
		path += size + 1;
	}
	return r;
}

int rootfs_follow(struct rootfs *fs, struct dentry **at, const char *path, size_t length,
		  const struct node *implied)
{
	struct lookup lookup = { .fs = fs, .implied = implied, .symlinks = 0 };

	fs->lookups++;
	return follow(&lookup, at, path, length);
}

const struct dentry *rootfs_find_file(struct rootfs *fs, const char *path)
{
	struct dentry *at = &fs->root;
	int r = rootfs_follow(fs, &at, path, strlen(path), NULL);

	return r == 0 && dentry_is(at, S_IFREG) ? at : NULL;
}

bool dentry_is_alive(const struct dentry *dentry)
{
	if (!dentry->inode)
		return false;
	while (dentry->parent && dentry->parent->inode == dentry->folder)
		dentry = dentry->parent;
	return !dentry->parent;
}

bool dentry_is(const struct dentry *dentry, mode_t type)
{
	return dentry && dentry->inode && (dentry->inode->node->mode & S_IFMT) == type;
}

bool dentry_path(const struct dentry *dentry, char path[NEWC_NAMESIZE_MAX])
{
	char *start = path + NEWC_NAME_MAX;

	*start = '\0';
	for (; dentry->parent; dentry = dentry->parent) {
		size_t length = strlen(dentry->name);
		bool has_slash = dentry->parent->parent != NULL;

		if (length + has_slash > (size_t)(start - path))
			break;
		start = memcpy(start - length, dentry->name, length);
		if (has_slash)
			*--start = '/';
	}
	memmove(path, start, strlen(start) + 1);
	return !dentry->parent;
}
