#include "source/tar/entries.h"

#include "base/io.h"
#include "base/text.h"

#define READ_STEP (64 * KIB)

#define FOLLOWED_TOO_LONG "with symlinks followed, the name is longer than 4095 bytes"

#define WHITEOUT ".wh."
#define OPAQUE ".wh..wh..opq"
/* Other names that begin like this are the housekeeping of aufs. */
#define RESERVED ".wh..wh."

int unpacker_begin(struct unpacker *unpacker, const struct image *tars, struct arena *arena,
		   struct error *err)
{
	struct container *container = unpacker->container;

	unpacker->err = err;
	unpacker->names.arena = arena;
	unpacker->names.root.node = (struct node){ .name = "", .mode = S_IFDIR | 0755 };
	return storer_init(&unpacker->storer, &container->store, tars, &container->file.source,
			   unpacker->recipe, err);
}

void unpacker_cleanup(struct unpacker *unpacker)
{
	tar_names_cleanup(&unpacker->names);
	storer_cleanup(&unpacker->storer);
	free(unpacker->removals.items);
}

static int refuse(const struct unpacker *unpacker, const char *name, const char *problem)
{
	return error_set(unpacker->err, -EINVAL, "%.*s: %s", NEWC_NAME_MAX, name, problem);
}

static int store_data(struct unpacker *unpacker, const char *name, struct node *node)
{
	char bytes[READ_STEP];
	int r;

	unpacker->stored += node->size;
	if (unpacker->stored > STREAM_UNPACKED_MAX)
		return error_set(unpacker->err, -EFBIG, "unpacks to more than the limit of 16 GiB");
	r = storer_begin_file(&unpacker->storer, name, node->size, unpacker->err);
	for (uint64_t done = 0; r == 0 && done < node->size; done += READ_STEP) {
		size_t size = MIN(READ_STEP, node->size - done);

		r = tar_reader_read(unpacker->reader, bytes, size);
		if (r == 0)
			r = storer_append(&unpacker->storer, bytes, size, unpacker->err);
	}
	return r < 0 ? r : storer_end_file(&unpacker->storer, &node->offset, unpacker->err);
}

/* A file that is too large is refused in the end, since it may be a layer, or get removed. */
static int describe_file(struct unpacker *unpacker, const struct tar_entry *entry,
			 struct tar_name *name)
{
	struct container *container = unpacker->container;
	struct node *node = &name->node;
	bool is_wanted = !name->is_excluded && (uint64_t)entry->size <= NEWC_FILE_MAX;

	node->image = &container->store.data.image;
	node->size = entry->size;
	name->lacks_data = !entry->is_in_place && !is_wanted && !unpacker->stores_excluded;
	if (name->lacks_data && !name->is_excluded && !unpacker->is_image)
		return refuse(unpacker, entry->name, TAR_FILE_TOO_LARGE);
	if (node->size == 0 || name->lacks_data)
		return 0;
	/* In a pipe's spool the files are not aligned, and it is not where they could be shared. */
	if (!entry->is_in_place || (container->file.source.is_spool && is_wanted))
		return store_data(unpacker, name->spelling, node);
	node->offset = unpacker->tar.offset + entry->offset;
	if (entry->offset + node->size > unpacker->tar.size)
		return error_set(unpacker->err, -EBADMSG, "is a tar that is cut short inside %s",
				 name->spelling);
	return 0;
}

static int describe(struct unpacker *unpacker, const struct tar_entry *entry, struct tar_name *name)
{
	struct node *node = &name->node;
	const char *target;

	if ((uint64_t)entry->uid >= UINT32_MAX || (uint64_t)entry->gid >= UINT32_MAX)
		return refuse(unpacker, entry->name, "its owner does not fit into 32 bits");
	if (!(entry->mode & S_IFMT))
		return refuse(unpacker, entry->name, "its type is unknown");
	*node = (struct node){ .mode = entry->mode,
			       .uid = entry->uid,
			       .gid = entry->gid,
			       .flags = NODE_IN_IMAGE | (entry->is_capable ? NODE_CAPABLE : 0) };
	node_adopt(node, entry->mtime, unpacker->recipe->rules);
	if (mode_is_device(node->mode))
		node->rdev = entry->rdev;
	if (!S_ISLNK(node->mode))
		return S_ISREG(node->mode) ? describe_file(unpacker, entry, name) : 0;
	if (!entry->target || !*entry->target || strlen(entry->target) > NEWC_TARGET_MAX)
		return refuse(unpacker, entry->name,
			      "its target is empty, or longer than 4095 bytes");
	target = arena_string(&unpacker->container->arena, entry->target);
	if (!target)
		return error_memory(unpacker->err);
	node_set_target(node, target);
	return 0;
}

/* The kernel never links symlinks, so those are repeated. */
static int describe_link(struct unpacker *unpacker, const struct tar_entry *entry,
			 struct tar_name *name)
{
	AUTO_FREE char *first_name = strdup(entry->first_name);
	struct tar_name *first;

	if (!first_name)
		return error_memory(unpacker->err);
	first = name_normalise(first_name) ? NULL : tar_names_find(&unpacker->names, first_name);
	if (!first || S_ISDIR(first->node.mode))
		return refuse(unpacker, entry->name,
			      "is a hard link to a file that the tar does not have before it");
	if (entry->size > 0)
		return refuse(unpacker, entry->name,
			      "is a hard link that has data of its own; unpack the tar, and pack "
			      "it again");
	if (!S_ISLNK(first->node.mode) && !(first->node.flags & NODE_LINKED))
		node_link(&first->node, name->spelling);
	name->node = first->node;
	name->lacks_data = first->lacks_data;
	unpacker->misses_excluded |=
		name->lacks_data && !name->is_excluded && name->node.size <= NEWC_FILE_MAX;
	return 0;
}

static int fail_to_reach(const struct unpacker *unpacker, const char *name, int result)
{
	if (result == -ENOMEM)
		return error_memory(unpacker->err);
	if (result == -E2BIG)
		return error_set(unpacker->err, result,
				 "has more than %d entries, or endless symlinks", ENTRIES_MAX);
	return error_set(unpacker->err, -EEXIST, "%s lies below what is not a folder", name);
}

/* Keeps a plain tar's whiteout for the merge, with the tar's own symlinks on its way followed. */
static int keep_removal(struct unpacker *unpacker, char *path, bool is_opaque)
{
	struct removal removal = { .name = path, .is_opaque = is_opaque };
	AUTO_FREE char *followed = NULL;
	char room[PATH_MAX];
	struct tar_name *folder;
	int r = tar_names_folder(&unpacker->names, path, true, &folder);

	if (r == -ENOMEM || r == -E2BIG)
		return fail_to_reach(unpacker, path, r);
	if (r > 0 && !tar_name_path(folder, room))
		return refuse(unpacker, path, FOLLOWED_TOO_LONG);
	if (r > 0) {
		followed = path_join(tar_name_path(folder, room), path_name(path));
		removal.name = path =
			followed ? arena_string(&unpacker->container->arena, followed) : NULL;
	}
	if (!path || array_push(&unpacker->removals, removal) < 0)
		return error_memory(unpacker->err);
	path_tidy(path, path);
	return 0;
}

/* A whiteout removes only what is below its own layer, wherever it stands in that. */
static int add_whiteout(struct unpacker *unpacker, char *path)
{
	char *leaf = (char *)path_name(path);
	bool is_opaque = strcmp(leaf, OPAQUE) == 0;
	const char *victim = is_opaque ? "" : leaf + strlen(WHITEOUT);
	struct tar_name *name;

	if (!is_opaque && text_starts_with(leaf, RESERVED))
		return 0;
	if (!is_opaque && strlen(victim) <= 2 && strspn(victim, ".") == strlen(victim))
		return refuse(unpacker, path, "is a whiteout that names no file");
	memmove(leaf, victim, strlen(victim) + 1);
	if (!unpacker->is_image)
		return keep_removal(unpacker, path, is_opaque);
	name = (is_opaque ? tar_names_follow : tar_names_find)(&unpacker->names, path);
	if (name)
		tar_names_prune(&unpacker->names, name, !is_opaque);
	return 0;
}

bool unpacker_excludes(const struct unpacker *unpacker, const char *path, bool is_folder)
{
	return text_starts_with(path, WHITEOUT) || strstr(path, "/" WHITEOUT) ||
	       recipe_excludes_whole(unpacker->recipe, path, is_folder);
}

/* Decides on the name as it is spelt, and on the place that it comes to. */
static int judge_exclusion(struct unpacker *unpacker, struct tar_name *name, bool is_folder)
{
	char room[PATH_MAX];
	const char *path = name->is_indirect ? tar_name_path(name, room) : name->spelling;

	if (!path)
		return refuse(unpacker, name->spelling, FOLLOWED_TOO_LONG);
	name->is_excluded = unpacker_excludes(unpacker, path, is_folder) ||
			    (name->is_indirect &&
			     recipe_excludes_whole(unpacker->recipe, name->spelling, is_folder));
	return 0;
}

/*
 * A layer of an image replaces a folder with all that is in it. In a plain tar the names in it
 * stay, and merging finds them a place or refuses them.
 */
static int place(struct unpacker *unpacker, const struct tar_name *given)
{
	struct tar_names *names = &unpacker->names;
	struct tar_name *name =
		given->parent ? tar_names_child(names, given->parent, given->leaf) : &names->root;

	if (name && unpacker->is_image && !S_ISDIR(given->node.mode) && name->first)
		tar_names_drop(names, TAKE(name));
	if (name && name->spelling && name->first && S_ISDIR(name->node.mode) &&
	    !S_ISDIR(given->node.mode))
		return refuse(unpacker, given->spelling,
			      "replaces a folder of the same tar that is not empty");
	name = name ?: tar_names_add(names, given->parent, given->leaf);
	if (!name)
		return error_memory(unpacker->err);
	name->spelling = given->spelling;
	name->node = given->node;
	name->node.name = given->leaf;
	name->is_indirect = given->is_indirect;
	name->is_excluded = given->is_excluded;
	name->lacks_data = given->lacks_data;
	tar_names_touch(names, name);
	return 0;
}

static int add_entry(struct unpacker *unpacker, const struct tar_entry *entry)
{
	char *path = arena_string(&unpacker->container->arena, entry->name);
	int r = container_check_limits(unpacker->container, unpacker->entries++, unpacker->err);
	struct tar_name given = { .spelling = path };
	const char *problem;

	if (r < 0 || !path)
		return r < 0 ? r : error_memory(unpacker->err);
	problem = name_normalise(path);
	if (!problem && !*path && (!S_ISDIR(entry->mode) || entry->first_name))
		problem = "the root must be a folder";
	if (problem)
		return refuse(unpacker, entry->name, problem);
	given.leaf = path_name(path);
	if (text_starts_with(given.leaf, WHITEOUT))
		return add_whiteout(unpacker, path);
	r = *path ? tar_names_folder(&unpacker->names, path, true, &given.parent) : 0;
	if (r < 0)
		return fail_to_reach(unpacker, path, r);
	given.is_indirect = r > 0;
	r = judge_exclusion(unpacker, &given, S_ISDIR(entry->mode));
	if (r == 0)
		r = (entry->first_name ? describe_link : describe)(unpacker, entry, &given);
	return r < 0 ? r : place(unpacker, &given);
}

/* The file that a tar lies in, open. */
struct open_tar {
	struct source_file file;
	uint64_t offset;
	int fd;
};

static int open_slice(void *context, const struct slice *slice, struct error *err)
{
	struct open_tar *tar = context;

	assert(slice->kind == SLICE_FILE);
	tar->file = slice->source;
	tar->offset = slice->file_offset;
	tar->fd = source_file_open(&slice->source, err);
	return tar->fd < 0 ? tar->fd : SLICE_STOP;
}

static int read_open_tar(const void *context, void *buffer, size_t size, uint64_t offset,
			 struct error *err)
{
	const struct open_tar *tar = context;
	struct cpio_input file = cpio_input_of_file(&tar->fd, tar->file.stamp.size);

	return file.read(file.context, buffer, size, tar->offset + offset, err);
}

static int read_entries(struct unpacker *unpacker, const struct tar_options *options)
{
	AUTO(tar_reader) struct tar_reader *reader = NULL;
	struct tar_entry entry;
	int r = tar_reader_new(options, &reader, unpacker->err);

	unpacker->reader = reader;
	while (r == 0 && !unpacker->misses_excluded && (r = tar_reader_next(reader, &entry)) == 0 &&
	       entry.name)
		r = add_entry(unpacker, &entry);
	unpacker->reader = NULL;
	return r;
}

int unpacker_add(struct unpacker *unpacker, struct range tar, struct tar_options options)
{
	struct open_tar open = { .fd = -1 };
	int r = image_walk(tar.image, tar.offset, tar.size, open_slice, &open, unpacker->err);
	AUTO_CLOSE int fd = open.fd;

	if (r < 0)
		return r;
	options.input = cpio_input_of_file(&fd, tar.size);
	options.input.read = read_open_tar;
	options.input.context = &open;
	unpacker->tar = tar;
	unpacker->names.layer++;
	r = read_entries(unpacker, &options);
	return fd < 0 ? r : source_file_check(&open.file, fd, unpacker->err) ?: r;
}
