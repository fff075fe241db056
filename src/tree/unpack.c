#include "tree/unpack.h"

#include <sys/sysmacros.h>

static const struct node dev = { .name = "dev", .mode = S_IFDIR | 0755, .flags = NODE_BUILTIN };
static const struct node home = { .name = "root", .mode = S_IFDIR | 0700, .flags = NODE_BUILTIN };
static const struct node console = {
	.name = "console",
	.mode = S_IFCHR | 0600,
	.rdev = 5 << 8 | 1,
	.flags = NODE_BUILTIN,
};

static struct dentry *add_builtin(struct rootfs *fs, struct dentry *folder, const struct node *node)
{
	return rootfs_child(fs, folder, node->name) ?: rootfs_create(fs, folder, node->name, node);
}

int builtin_unpack(struct rootfs *fs)
{
	struct dentry *folder;

	fs->from = (struct provenance){ .label = "the kernel's own archive" };
	folder = add_builtin(fs, &fs->root, &dev);
	return folder && (!dentry_is(folder, S_IFDIR) || add_builtin(fs, folder, &console)) &&
			       add_builtin(fs, &fs->root, &home)
		       ? 0
		       : -ENOMEM;
}

void builtin_look_up(struct rootfs *fs)
{
	rootfs_reach(fs, "dev/console", strlen("dev/console"));
	rootfs_child(fs, &fs->root, home.name);
}

const struct node *builtin_folder_above(const char *path)
{
	path += strncmp(path, "./", 2) == 0 ? 2 : strspn(path, "/");
	if (strncmp(path, "dev/", strlen("dev/")) == 0)
		return &dev;
	return strncmp(path, "root/", strlen("root/")) == 0 ? &home : NULL;
}

struct link {
	struct newc_link_key key;
	const char *name; /* the kernel looks it up anew for each further name */
};

const char *unpack_fault_text(enum unpack_fault fault)
{
	static const char *const texts[] = {
		[UNPACK_FINE] = "is unpacked",
		[UNPACK_BAD_NAME] = "is dropped: its name is empty or too long",
		[UNPACK_FINAL_SLASH] = "is dropped: only the name of a folder may end in a slash",
		[UNPACK_SLASH_OVER_OTHER] =
			"is dropped: with its final slash it cannot replace what has that name",
		[UNPACK_BAD_TARGET] = "is dropped: its target is empty or too long",
		[UNPACK_BAD_TYPE] = "is dropped: its type is unknown",
		[UNPACK_STRAY_DATA] = "is dropped: only a file or a symlink may have data",
		[UNPACK_NO_PARENT] = "is dropped: its folder does not exist at that point",
		[UNPACK_OVER_FOLDER] = "is dropped: a folder of that name is not empty",
		[UNPACK_LOST_LINK] = "is dropped: the name that it is a hard link to is gone",
		[UNPACK_CUTS_ITS_WAY] =
			"is dropped: it removes a symlink that its own name leads through",
		[UNPACK_KILLS_SYMLINK] = "is a folder that destroys a symlink to a folder",
		[UNPACK_CHANGES_LINKS] =
			"overwrites a hard-linked file, and so its other names too",
		[UNPACK_KEEPS_DEVICE] = "does not change the numbers of the device of that name",
		[UNPACK_OVER_BUILTIN] =
			"is dropped by a usual kernel, whose own archive has a folder of that name",
	};

	return texts[fault];
}

void unpack_cleanup(struct unpack *unpack)
{
	table_cleanup(&unpack->links);
	arena_cleanup(&unpack->arena);
}

static const struct link *find_link(const struct unpack *unpack, const struct newc_header *header)
{
	struct newc_link_key key = newc_link_key(header);
	const struct link *link =
		table_find(&unpack->links, hash_bytes(&key, sizeof(key), 0), newc_same_link, &key);

	return newc_can_link(header) ? link : NULL;
}

static int add_first_name(struct unpack *unpack, const struct cpio_member *member)
{
	struct link *link = arena_new(&unpack->arena, struct link);

	if (!link || !(link->name = arena_string(&unpack->arena, member->name)))
		return -ENOMEM;
	link->key = newc_link_key(&member->header);
	return table_add(&unpack->links, hash_bytes(&link->key, sizeof(link->key), 0), link);
}

/* With a final slash, the kernel follows a symlink, and replaces nothing but an empty folder. */
static bool has_final_slash(const char *name)
{
	return *name && name[strlen(name) - 1] == '/';
}

static enum unpack_fault judge_header(const struct cpio_member *member)
{
	mode_t mode = member->header.mode;

	if (*member->name == '\0')
		return UNPACK_BAD_NAME;
	if (S_ISLNK(mode))
		return member->target && *member->target &&
				       strlen(member->target) <= NEWC_TARGET_MAX
			       ? UNPACK_FINE
			       : UNPACK_BAD_TARGET;
	if (S_ISREG(mode))
		return UNPACK_FINE;
	if (!S_ISDIR(mode) && !mode_is_device(mode) && !S_ISFIFO(mode) && !S_ISSOCK(mode))
		return UNPACK_BAD_TYPE;
	return member->header.size > 0 ? UNPACK_STRAY_DATA : UNPACK_FINE;
}

static enum unpack_fault locate(struct rootfs *fs, const char *path, struct unpack_step *step)
{
	size_t end = strlen(path), start;

	while (end > 0 && path[end - 1] == '/')
		end--;
	for (start = end; start > 0 && path[start - 1] != '/';)
		start--;
	if (end - start > NAME_MAX)
		return UNPACK_BAD_NAME;
	*(char *)mempcpy(step->name, path + start, end - start) = '\0';
	step->folder = &fs->root;
	if (strcmp(step->name, ".") == 0 || strcmp(step->name, "..") == 0)
		start = end;
	if (rootfs_follow(fs, &step->folder, path, start, NULL) < 0 ||
	    !dentry_is(step->folder, S_IFDIR)) {
		step->existing = dentry_is(step->folder, S_IFDIR) ? NULL : step->folder;
		return UNPACK_NO_PARENT;
	}
	step->existing = start == end ? step->folder : rootfs_child(fs, step->folder, step->name);
	return UNPACK_FINE;
}

/* The folder that the step's name leads to, or NULL. */
static struct dentry *folder_behind(struct rootfs *fs, const struct unpack_step *step)
{
	struct dentry *at = step->folder;
	int r = rootfs_follow(fs, &at, step->name, strlen(step->name), NULL);

	return r == 0 && dentry_is(at, S_IFDIR) ? at : NULL;
}

static enum unpack_fault judge_final_slash(struct rootfs *fs, mode_t mode, struct unpack_step *step)
{
	struct dentry *behind = dentry_is(step->existing, S_IFLNK) ? folder_behind(fs, step) : NULL;

	if (behind) {
		step->symlink = step->existing;
		step->folder = step->existing = behind;
	}
	if (!S_ISDIR(mode))
		return UNPACK_FINAL_SLASH;
	return !step->existing || dentry_is(step->existing, S_IFDIR) ? UNPACK_FINE
								     : UNPACK_SLASH_OVER_OTHER;
}

static enum unpack_fault judge_override(struct rootfs *fs, const struct newc_header *header,
					const struct unpack_step *step, uint64_t lookups_before)
{
	const struct dentry *existing = step->existing;
	mode_t type = header->mode & S_IFMT;
	bool is_its_way = dentry_is(existing, S_IFLNK) && existing->followed_in > lookups_before;

	if (existing == step->folder && type != S_IFDIR)
		return UNPACK_OVER_FOLDER;
	if (step->is_link && (step->first_name == existing || !dentry_is(step->first_name, type)))
		return UNPACK_LOST_LINK;
	if (dentry_is(existing, S_IFDIR) && type != S_IFDIR && existing->inode->children > 0) {
		const struct dentry *only =
			existing->inode->children == 1 ? existing->inode->first : NULL;

		while (only && !only->inode)
			only = only->next;
		return existing->parent && only && is_builtin(only) ? UNPACK_OVER_BUILTIN
								    : UNPACK_OVER_FOLDER;
	}
	if (type == S_IFDIR && dentry_is(existing, S_IFLNK) && folder_behind(fs, step))
		return UNPACK_KILLS_SYMLINK;
	if (is_its_way)
		return UNPACK_CUTS_ITS_WAY;
	if (!dentry_is(existing, type) || type == S_IFDIR || type == S_IFLNK || step->first_name)
		return UNPACK_FINE;
	if (existing->inode->links > 1)
		return UNPACK_CHANGES_LINKS;
	if ((type == S_IFCHR || type == S_IFBLK) &&
	    existing->inode->node->rdev != makedev(header->rdev_major, header->rdev_minor))
		return UNPACK_KEEPS_DEVICE;
	return UNPACK_FINE;
}

void unpack_foresee(struct unpack *unpack, const struct cpio_member *member,
		    struct unpack_step *step)
{
	const struct link *link = find_link(unpack, &member->header);
	uint64_t lookups_before = unpack->fs->lookups;
	bool has_first_name = link && !has_final_slash(link->name) &&
			      locate(unpack->fs, link->name, step) == UNPACK_FINE;
	struct dentry *first_name = has_first_name ? step->existing : NULL;

	*step = (struct unpack_step){ .is_link = link != NULL, .first_name = first_name };
	if (member_is_trailer(member) || member_is_marker(member))
		return;
	step->fault = judge_header(member);
	if (step->fault == UNPACK_FINE)
		step->fault = locate(unpack->fs, member->name, step);
	if (step->fault == UNPACK_FINE && has_final_slash(member->name))
		step->fault = judge_final_slash(unpack->fs, member->header.mode, step);
	else if (step->fault == UNPACK_FINE)
		step->fault = judge_override(unpack->fs, &member->header, step, lookups_before);
}

/* Where a symlink leads is not asked, since a planner's model lacks the names of grafts. */
bool unpack_needs_guard(const struct cpio_member *member, const struct unpack_step *step)
{
	if (unpack_drops(step->fault))
		return false;
	return step->fault == UNPACK_CHANGES_LINKS || step->fault == UNPACK_KEEPS_DEVICE ||
	       (S_ISDIR(member->header.mode) && dentry_is(step->existing, S_IFLNK));
}

/* A further name without data, or a device that exists, changes only the attributes. */
static struct node *node_of(struct unpack *unpack, const struct cpio_member *member,
			    const struct inode *inode, const struct node *kept)
{
	const struct newc_header *header = &member->header;
	struct node *node = arena_new(&unpack->fs->arena, struct node);

	if (!node)
		return NULL;
	*node = (struct node){ .name = "",
			       .flags = NODE_IN_IMAGE | (unpack->flattens ? 0 : NODE_MEMBER) };
	if (kept) {
		node->image = kept->image;
		node->size = kept->size;
		node->offset = kept->offset; /* or its device number */
	} else if (S_ISREG(header->mode)) {
		node->image = unpack->image;
		node->size = header->size;
		node->offset = member->data_offset;
	} else if (S_ISLNK(header->mode)) {
		const char *target = arena_string(&unpack->fs->arena, member->target);

		if (!target)
			return NULL;
		node_set_target(node, target);
	} else if (mode_is_device(header->mode)) {
		node->rdev = makedev(header->rdev_major, header->rdev_minor);
	}
	if (unpack->flattens && (newc_can_link(header) || inode->links > 1))
		node_link(node, inode);
	node->flags |= member->is_reowned ? NODE_REOWNED : 0;
	node->mode = header->mode;
	node->uid = header->uid;
	node->gid = header->gid;
	node->mtime = header->mtime;
	return node;
}

/*
 * Gives a folder a member's mode and owner. It keeps its mtime, which the kernel takes from the
 * first entry for it, and its provenance, so that a planner still writes that entry.
 */
static int restate_folder(struct unpack *unpack, struct inode *folder,
			  const struct newc_header *header)
{
	struct node *node = arena_new(&unpack->fs->arena, struct node);

	if (!node)
		return -ENOMEM;
	*node = *folder->node;
	node->name = "";
	if (node->flags & NODE_BUILTIN || (node->flags & NODE_MEMBER && unpack->flattens))
		node->flags = NODE_IN_IMAGE | (unpack->flattens ? 0 : NODE_MEMBER);
	if (!S_ISLNK(header->mode))
		node->mode = S_IFDIR | (header->mode & ALLPERMS);
	node->uid = header->uid;
	node->gid = header->gid;
	folder->node = node;
	if (unpack->flattens)
		folder->restated_in = unpack->fs->from.layer;
	return 0;
}

bool unpack_strikes_folder(const struct unpack_step *step)
{
	return dentry_is(step->existing, S_IFDIR) &&
	       (step->fault == UNPACK_FINAL_SLASH ||
		(step->fault == UNPACK_OVER_FOLDER && step->existing == step->folder));
}

/* What the kernel does on its way to finding that it cannot make the member. 0 or -ENOMEM. */
static int drop(struct unpack *unpack, const struct cpio_member *member,
		const struct unpack_step *step)
{
	const struct newc_header *header = &member->header;
	enum unpack_fault fault = step->fault;
	bool is_empty = step->existing && step->existing->inode->children == 0;

	/* The kernel clears the name, and sets attributes whether or not it has made anything. */
	if (step->existing && (unpack_strikes_folder(step) || fault == UNPACK_OVER_FOLDER)) {
		if (step->existing != step->folder && is_empty)
			rootfs_unlink(step->existing);
		else if (!S_ISREG(header->mode) && !step->is_link &&
			 restate_folder(unpack, step->existing->inode, header) < 0)
			return -ENOMEM;
	}
	if ((fault == UNPACK_LOST_LINK || fault == UNPACK_CUTS_ITS_WAY) && is_empty)
		rootfs_unlink(step->existing);
	/* The kernel notes a first name before making it, and then links the others to nothing. */
	if (newc_can_link(header) && !step->is_link &&
	    (fault == UNPACK_NO_PARENT || fault == UNPACK_OVER_FOLDER ||
	     fault == UNPACK_FINAL_SLASH))
		return add_first_name(unpack, member);
	return 0;
}

int unpack_apply(struct unpack *unpack, const struct cpio_member *member,
		 const struct unpack_step *step, struct dentry **made)
{
	const struct newc_header *header = &member->header;
	struct dentry *dentry;
	struct inode *inode;
	bool has_new_data;

	*made = NULL;
	if (member_is_trailer(member)) {
		unpack_cleanup(unpack);
		return 0;
	}
	if (member_is_marker(member))
		return 0;
	if (unpack_drops(step->fault))
		return drop(unpack, member, step);
	if (step->symlink && step->existing->parent) {
		*made = step->existing;
		return restate_folder(unpack, step->existing->inode, header);
	}
	if (step->first_name)
		dentry = rootfs_link(unpack->fs, step->folder, step->name, step->first_name->inode);
	else if (!S_ISLNK(header->mode) && dentry_is(step->existing, header->mode & S_IFMT))
		dentry = step->existing;
	else
		dentry = rootfs_create(unpack->fs, step->folder, step->name, NULL);
	if (!dentry)
		return -ENOMEM;
	inode = dentry->inode;
	has_new_data = !inode->node || S_ISDIR(header->mode) ||
		       (S_ISREG(header->mode) && (!step->first_name || header->size));
	/* A further name of a device, a FIFO or a socket changes nothing of it. */
	if (!step->first_name || S_ISREG(header->mode))
		inode->node = node_of(unpack, member, inode, has_new_data ? NULL : inode->node);
	if (!inode->node)
		return -ENOMEM;
	if (has_new_data) {
		inode->is_packed = member->packed;
		inode->member_name = unpack->flattens ? NULL : member->name;
	}
	if (!S_ISDIR(header->mode))
		dentry->from = unpack->fs->from;
	else if (unpack->flattens)
		inode->restated_in = unpack->fs->from.layer;
	*made = dentry;
	return newc_can_link(header) && !step->is_link ? add_first_name(unpack, member) : 0;
}
