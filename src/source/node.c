#include "source/node.h"

#include <string.h>

#include "base/io.h"
#include "cpio/newc.h"

static uint32_t id_under(enum owner_rule rule, uint32_t given, uint32_t id)
{
	if (rule == OWNER_FIXED)
		return given;
	return rule == OWNER_MAPPED && id == given ? 0 : id;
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

void node_describe(struct node *node, const struct stat *st, const struct rules *rules,
		   const struct owner *owner)
{
	node->stamp = stamp_of(st);
	node->mode = st->st_mode;
	node->uid = id_under(owner->rule, owner->uid, st->st_uid);
	node->gid = id_under(owner->rule, owner->gid, st->st_gid);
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
	node->bytes = target;
	node->size = strlen(target);
	node->flags |= NODE_IN_MEMORY;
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

struct source_file node_file(const struct node *node, char buffer[LOCATION_MAX])
{
	bool mounted = node->flags & NODE_MOUNTED;
	struct source_file source = { .path = node->location,
				      .stamp = node->stamp,
				      .fd = mounted ? node->fd : -1,
				      .steady = mounted,
				      .is_mounted = mounted };

	if (node->flags & NODE_IN_FOLDER) {
		char *end = stpcpy(buffer, node->location);

		stpcpy(end[-1] == '/' ? end : stpcpy(end, "/"), node->name);
		source.path = buffer;
	}
	return source;
}

static int sum_data(struct node *node, const struct source_file *source, struct error *err)
{
	AUTO_CLOSE int fd = source_file_open(source, err);
	char buffer[64 * KIB];

	if (fd < 0)
		return fd;
	node->check = 0;
	for (uint64_t done = 0; done < node->size; done += sizeof(buffer)) {
		size_t size = MIN(sizeof(buffer), node->size - done);
		int r = io_read_at(fd, buffer, size, node->offset + done);

		if (r < 0)
			return source_file_fail(source, fd, r, err);
		node->check = newc_sum(node->check, buffer, size);
	}
	return source_file_check(source, fd, err);
}

int node_admit_file(struct node *node, const struct rules *rules, struct error *err)
{
	char buffer[LOCATION_MAX];
	struct source_file source;

	if (node->size == 0 || (node->size <= NEWC_FILE_MAX && !rules->crc))
		return 0;
	source = node_file(node, buffer);
	if (node->size > NEWC_FILE_MAX)
		return error_set(
			err, -EFBIG,
			"%s: is 4 GiB or larger, which cpio cannot hold; split or exclude it",
			source.path);
	return sum_data(node, &source, err);
}

static bool same_data(const struct node *a, const struct node *b)
{
	if (a->flags & NODE_IN_MEMORY)
		return memcmp(a->bytes, b->bytes, a->size) == 0;
	if (!S_ISREG(a->mode))
		return a->rdev == b->rdev;
	return a->offset == b->offset && stamp_equal(&a->stamp, &b->stamp) &&
	       strcmp(a->location, b->location) == 0;
}

bool node_equal(const struct node *a, const struct node *b)
{
	return a == b || (a->mode == b->mode && a->uid == b->uid && a->gid == b->gid &&
			  a->mtime == b->mtime && a->size == b->size && a->check == b->check &&
			  a->flags == b->flags && strcmp(a->name, b->name) == 0 && same_data(a, b));
}
