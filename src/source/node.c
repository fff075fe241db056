#include "source/node.h"

#include <string.h>

#include "base/path.h"
#include "base/table.h"
#include "format/newc.h"

static void set_owner(struct node *node, const struct owner *owner, bool minds_set_id)
{
	uint32_t uid = node->uid, gid = node->gid;

	if (owner->rule == OWNER_FIXED) {
		node->uid = owner->uid;
		node->gid = owner->gid;
	} else if (owner->rule == OWNER_MAPPED) {
		node->uid = uid == owner->uid || uid == owner->child_uid ? 0 : uid;
		node->gid =
			gid == owner->gid || (uid == owner->child_uid && gid == owner->child_gid)
				? 0
				: gid;
	}
	if (minds_set_id && owner->rule == OWNER_FIXED && S_ISREG(node->mode) &&
	    ((node->mode & S_ISUID && node->uid != uid) ||
	     (node->mode & S_ISGID && node->gid != gid)))
		node->flags |= NODE_REOWNED;
}

void node_set_mtime(struct node *node, int64_t seconds, const struct rules *rules)
{
	if (rules->mtime_rule == MTIME_FIXED ||
	    (rules->mtime_rule == MTIME_CLAMPED && seconds > rules->mtime))
		seconds = rules->mtime;
	node->mtime = MIN(MAX(seconds, 0), UINT32_MAX);
	if (node->mtime != seconds)
		node->flags |= NODE_CLAMPED;
}

void node_adopt(struct node *node, int64_t mtime, const struct rules *rules)
{
	if (rules->owner.rule == OWNER_FIXED)
		set_owner(node, &rules->owner, true);
	node_set_mtime(node, mtime, rules);
}

void node_link(struct node *node, const void *file)
{
	node->flags |= NODE_LINKED;
	node->stamp.ino = (uintptr_t)file;
}

void node_describe(struct node *node, const struct stat *st, const struct rules *rules,
		   const struct owner *owner)
{
	node->stamp = stamp_of(st);
	node->mode = st->st_mode;
	node->uid = st->st_uid;
	node->gid = st->st_gid;
	/* The owner on a `tree` line is for that one folder, and so is taken to be meant. */
	set_owner(node, owner, owner == &rules->owner);
	node_set_mtime(node, st->st_mtime, rules);
	if (S_ISREG(st->st_mode))
		node->size = st->st_size;
	if (S_ISCHR(st->st_mode) || S_ISBLK(st->st_mode))
		node->rdev = st->st_rdev;
	/* The kernel never links symlinks. */
	if (st->st_nlink > 1 && !S_ISDIR(st->st_mode) && !S_ISLNK(st->st_mode))
		node->flags |= NODE_LINKED;
}

void node_set_target(struct node *node, const char *target)
{
	node->location = NULL;
	node->target = target;
	node->size = strlen(target);
}

int node_read_target(struct node *node, int folder, const char *name, struct arena *arena)
{
	char target[NEWC_TARGET_MAX + 1];
	ssize_t length = readlinkat(folder, name, target, sizeof(target));
	const char *kept;

	if (length < 0)
		return errno == EINVAL ? -ECHANGED : negative_errno();
	if (length > NEWC_TARGET_MAX)
		return -ENAMETOOLONG;
	kept = arena_copy(arena, target, length);
	if (!kept)
		return -ENOMEM;
	node_set_target(node, kept);
	return 0;
}

struct node *node_generate(struct arena *arena, const char *bytes, size_t size,
			   const struct rules *rules)
{
	struct memory_image *image = arena_new(arena, struct memory_image);
	struct node *node = arena_new(arena, struct node);
	const char *kept = arena_copy(arena, size > 0 ? bytes : "", size);

	if (!image || !node || !kept)
		return NULL;
	*image = memory_image_of(kept, size);
	*node = (struct node){ .name = "",
			       .image = &image->image,
			       .size = size,
			       .mode = S_IFREG | 0644,
			       .flags = NODE_IN_IMAGE | NODE_GENERATED };
	node_adopt(node, 0, rules);
	return node;
}

struct range node_data(const struct node *node, struct node_image *room)
{
	struct source_file file = { .path = node->location, .stamp = node->stamp, .fd = -1 };
	struct range data = { .image = node->image, .offset = node->offset, .size = node->size };

	if (!node->location) {
		room->target = memory_image_of(node->target, node->size);
		return (struct range){ .image = &room->target.image, .size = node->size };
	}
	if (node->flags & NODE_IN_IMAGE)
		return data;
	if (node->flags & NODE_IN_FOLDER) {
		char *end = stpcpy(room->path, node->location);

		stpcpy(end[-1] == '/' ? end : stpcpy(end, "/"), node->name);
		file.path = room->path;
	}
	room->file = file_image_of(&file);
	data.image = &room->file.image;
	if (node->flags & NODE_BACKED) {
		const struct backed_node *backed = (const struct backed_node *)node;

		room->backed = backed_image_of(data.image, &backed->spare);
		room->backed.spare_offset = backed->spare_offset;
		data.image = &room->backed.image;
	}
	return data;
}

bool node_hides_console(const struct node *node, const char *folder, size_t length)
{
	length -= length > 0 && folder[length - 1] == '/';
	return S_ISREG(node->mode) && node->size == 0 && length == strlen("dev") &&
	       memcmp(folder, "dev", length) == 0 && strcmp(node->name, "console") == 0;
}

int node_admit_file(struct node *node, struct error *err)
{
	struct node_image room;
	struct range data;

	if (node->size <= NEWC_FILE_MAX)
		return 0;
	data = node_data(node, &room);
	assert(data.image == &room.file.image);
	return error_set(err, -EFBIG,
			 "%s: is 4 GiB or larger, which cpio cannot hold; split or exclude it",
			 room.file.source.path);
}

static bool same_data(const struct node *a, const struct node *b)
{
	if (S_ISLNK(a->mode))
		return strcmp(a->target, b->target) == 0;
	if (!S_ISREG(a->mode))
		return a->rdev == b->rdev;
	if ((a->flags | b->flags) & NODE_IN_IMAGE)
		return a->image == b->image && a->offset == b->offset;
	return stamp_equal(&a->stamp, &b->stamp);
}

bool node_is_alike(const struct node *a, const struct node *b)
{
	return a->mode == b->mode && a->uid == b->uid && a->gid == b->gid && a->mtime == b->mtime &&
	       a->size == b->size && same_data(a, b);
}

bool node_equal(const struct node *a, const struct node *b)
{
	return a == b || (node_is_alike(a, b) && a->check == b->check && a->flags == b->flags &&
			  strcmp(a->name, b->name) == 0 &&
			  (!S_ISREG(a->mode) || a->flags & NODE_IN_IMAGE ||
			   strcmp(a->location, b->location) == 0));
}

/* Covers what node_equal() does, as far as that reaches the archive's bytes. */
uint64_t node_digest(const struct node *node, uint64_t seed)
{
	const uint64_t numbers[] = {
		node->mode,  node->uid,  node->gid,
		node->mtime, node->size, S_ISLNK(node->mode) ? 0 : node->offset
	};
	uint64_t digest = hash_string(node->name, hash_bytes(numbers, sizeof(numbers), seed));

	if (S_ISLNK(node->mode))
		return hash_string(node->target, digest);
	if (node->flags & NODE_GENERATED)
		return hash_bytes(((const struct memory_image *)node->image)->bytes, node->size,
				  digest);
	return S_ISREG(node->mode) && !(node->flags & NODE_IN_IMAGE)
		       ? hash_bytes(&node->stamp, sizeof(node->stamp), digest)
		       : digest;
}

/* The names on one line of a list share its `location`; two lines never make one file. */
bool node_is_same_file(const struct node *a, const struct node *b)
{
	return stamp_equal(&a->stamp, &b->stamp) && a->mode == b->mode && a->uid == b->uid &&
	       a->gid == b->gid &&
	       (a->flags & b->flags & NODE_IN_FOLDER || a->location == b->location);
}

uint64_t node_hash_file(const struct node *node)
{
	return hash_bytes(&node->stamp, sizeof(node->stamp),
			  node->flags & NODE_IN_FOLDER ? 0 : (uintptr_t)node->location);
}

const char *name_normalise(char *name)
{
	if (*name == '\0')
		return "the name is empty";
	path_tidy(name, name);
	for (const char *part = name; *part; part += *part == '/') {
		size_t length = strcspn(part, "/");

		if (length == 2 && memcmp(part, "..", 2) == 0)
			return "a name may not contain ..";
		if (length > NAME_MAX)
			return "part of the name is longer than 255 bytes; the kernel would drop "
			       "it";
		part += length;
	}
	if (strlen(name) > NEWC_NAME_MAX)
		return "the name is longer than 4095 bytes; the kernel would drop it";
	return strcmp(name, NEWC_TRAILER) == 0 ? "this name ends a cpio archive" : NULL;
}
