#include "tree/read.h"

#include <elf.h>
#include <fnmatch.h>

/* No real early file lies deeper, and the bound keeps a crafted image from filling the memory. */
#define EARLY_DEPTH_MAX 5
/* The size up to which a file is kept in memory, if a check is likely to ask for it. */
#define KEPT_SIZE_MAX (4 * MIB)

struct content {
	uint64_t digest;
	uint64_t member; /* the number of the one that has the data */
	uint64_t offset; /* of the data, unless it is packed */
	bool is_packed;

	/* Packed data goes by once, so it is examined then. */
	struct program program;
	const struct dynamic *dynamic;
	const struct modinfo *modinfo;
	const char *whole; /* NULL unless is_worth_keeping() */
};

struct reader {
	struct tree *tree;
	struct unpack unpack;
	const struct read_observer *observer;
	bool takes_digests;
	uint64_t members;

	/* The file whose data is coming. */
	const struct cpio_member *member;
	struct content *content;         /* NULL if it is not unpacked */
	struct loaded_file *loaded_file; /* NULL if it is not loaded early */
	uint64_t digest, seen;
	uint32_t sum;
	bool is_gathered;
	byte_array gathered;
};

static struct content *content_of(const struct tree *tree, const struct inode *file)
{
	return table_find(&tree->reading.contents, (uintptr_t)file, NULL, NULL);
}

uint64_t tree_file_digest(const struct tree *tree, const struct inode *file)
{
	return content_of(tree, file)->digest;
}

static bool has_name(const void *file, const void *name)
{
	return strcmp(((const struct loaded_file *)file)->name, name) == 0;
}

const struct loaded_file *tree_find_early(const struct tree *tree, const char *name)
{
	return table_find(&tree->reading.early_by_name, hash_string(name, 0), has_name, name);
}

bool tree_loads_early(const struct tree *tree, const struct cpio_member *member)
{
	return !tree->reading.is_past_early && member_is_early(member);
}

/* Notes a member that the early reader finds. Returns NULL without memory. */
static struct loaded_file *add_early(struct tree *tree, const struct cpio_member *member)
{
	struct loaded_file *file = arena_new(&tree->fs.arena, struct loaded_file);
	const char *name = arena_string(&tree->fs.arena, member->name), *slash = name;
	struct reading *reading = &tree->reading;

	if (!file || !name || array_push(&reading->early, file) < 0)
		return NULL;
	*file = (struct loaded_file){ .name = name, .size = member->header.size };
	for (int depth = 0; depth < EARLY_DEPTH_MAX && (slash = strchr(slash + 1, '/')); depth++)
		if (set_add(&reading->early_folders, hash_bytes(name, slash - name, 0)) < 0)
			return NULL;
	return table_add(&reading->early_by_name, hash_string(name, 0), file) < 0 ? NULL : file;
}

/* Returns 1 if the member's data is needed. */
static int read_member(void *context, const struct cpio_member *member, struct error *err)
{
	struct reader *reader = context;
	struct tree *tree = reader->tree;
	bool is_loaded = tree_loads_early(tree, member) && !tree_find_early(tree, member->name);
	struct unpack_step step;
	struct content *content;
	struct dentry *made;

	if (rootfs_is_overwhelmed(&tree->fs))
		return error_set(err, -E2BIG, ROOTFS_OVERWHELMED);
	unpack_foresee(&reader->unpack, member, &step);
	if (reader->observer)
		reader->observer->member(reader->observer->context, member, &step);
	reader->members++;
	reader->member = member;
	reader->content = NULL;
	reader->digest = reader->seen = reader->sum = 0;
	reader->loaded_file = is_loaded ? add_early(tree, member) : NULL;
	if ((is_loaded && !reader->loaded_file) ||
	    unpack_apply(&reader->unpack, member, &step, &made) < 0)
		return error_memory(err);
	tree->has_explicit_root |= made == &tree->fs.root && !member_is_filler(member);
	if (!dentry_is(made, S_IFREG) || unpack_only_links(member, &step))
		return reader->takes_digests && is_loaded;
	content = content_of(tree, made->inode);
	if (!content) {
		content = arena_new(&tree->fs.arena, struct content);
		if (!content ||
		    table_add(&tree->reading.contents, (uintptr_t)made->inode, content) < 0)
			return error_memory(err);
	}
	*content = (struct content){ .member = reader->members,
				     .offset = member->data_offset,
				     .is_packed = member->packed };
	reader->content = content;
	return reader->takes_digests || member->packed || member->header.has_check;
}

static bool has_dynamic_part(const struct program *program, uint64_t size)
{
	return program->machine != EM_NONE && !program->fault && size <= ELF_HELD_MAX;
}

/* Only a guess, which saves unpacking the image again when a check asks for the file. */
static bool is_worth_keeping(const struct cpio_member *member)
{
	return member->header.size <= KEPT_SIZE_MAX &&
	       fnmatch("@(init|ORDER|ld.so.cache|ld-musl-*.path|modules.builtin)",
		       path_name(member->name), FNM_EXTMATCH) == 0;
}

static int examine_start(struct tree *tree, struct content *content, const char *bytes, size_t size,
			 uint64_t whole_size)
{
	char interpreter[PATH_MAX];

	content->program = program_examine(bytes, size, whole_size, interpreter);
	return program_keep(&content->program, &tree->fs.arena);
}

/* Without libelf, programs are taken to need nothing. */
static int examine_dynamic(struct tree *tree, struct content *content, const byte_array *bytes)
{
	struct elf_input input = { .bytes = bytes->items, .fd = -1, .size = bytes->count };
	AUTO(error) struct error failure = { 0 };
	struct dynamic *dynamic;

	if (tree->reading.lacks_libelf)
		return 0;
	content->dynamic = dynamic = arena_new(&tree->fs.arena, struct dynamic);
	if (!dynamic || dynamic_read(&input, &tree->fs.arena, dynamic, &failure) == -ENOMEM)
		return -ENOMEM;
	tree->reading.lacks_libelf = failure.code < 0;
	return 0;
}

/* A file that is damaged, or too large, is taken for no module. Returns 0 or -ENOMEM. */
static int examine_module(struct tree *tree, struct content *content, const byte_array *bytes)
{
	struct elf_input input = { .bytes = bytes->items, .fd = -1, .size = bytes->count };
	struct modinfo *info = arena_new(&tree->fs.arena, struct modinfo);
	AUTO(error) struct error failure = { 0 };

	content->modinfo = info;
	return !info || modinfo_read(&input, ELF_HELD_MAX, &tree->fs.arena, info, &failure) ==
				       -ENOMEM
		       ? -ENOMEM
		       : 0;
}

static bool is_module_to_examine(const struct reader *reader)
{
	return reader->tree->reading.examines_modules &&
	       reader->member->header.size <= ELF_HELD_MAX &&
	       ko_stem_length(reader->member->name) > 0;
}

/* Takes the next piece of a compressed file. Returns 0 or -ENOMEM. */
static int examine_packed(struct reader *reader, const char *bytes, size_t size, bool last)
{
	struct content *content = reader->content;
	uint64_t whole_size = reader->member->header.size;
	byte_array *gathered = &reader->gathered;

	if (reader->seen == 0) {
		if (examine_start(reader->tree, content, bytes, size, whole_size) < 0)
			return -ENOMEM;
		reader->is_gathered = has_dynamic_part(&content->program, whole_size) ||
				      is_worth_keeping(reader->member) ||
				      is_module_to_examine(reader);
		gathered->count = 0;
	}
	reader->seen += size;
	if (reader->is_gathered && bytes_append(gathered, bytes, size) < 0)
		return -ENOMEM;
	if (!reader->is_gathered || !last)
		return 0;
	if (is_worth_keeping(reader->member) &&
	    !(content->whole =
		      arena_copy(&reader->tree->fs.arena, gathered->items, gathered->count)))
		return -ENOMEM;
	if (is_module_to_examine(reader) && examine_module(reader->tree, content, gathered) < 0)
		return -ENOMEM;
	return has_dynamic_part(&content->program, whole_size)
		       ? examine_dynamic(reader->tree, content, gathered)
		       : 0;
}

static int read_data(void *context, const char *bytes, size_t size, bool last, struct error *err)
{
	struct reader *reader = context;
	const struct cpio_member *member = reader->member;

	if (reader->takes_digests)
		reader->digest = hash_bytes(bytes, size, reader->digest);
	if (reader->loaded_file)
		reader->loaded_file->digest = reader->digest;
	if (!reader->content)
		return 0;
	reader->content->digest = reader->digest;
	if (member->header.has_check)
		reader->sum = newc_sum(reader->sum, bytes, size);
	if (last && member->header.has_check && reader->sum != member->header.check &&
	    reader->observer)
		reader->observer->wrong_checksum(reader->observer->context, member);
	return member->packed && examine_packed(reader, bytes, size, last) < 0 ? error_memory(err)
									       : 0;
}

static int begin_segment(void *context, const struct cpio_segment *segment, struct error *err)
{
	((struct reader *)context)->tree->reading.is_past_early |= segment->codec != NULL;
	return 0;
}

static int end_segment(void *context, const struct cpio_segment *segment, struct error *err)
{
	const struct read_observer *observer = ((struct reader *)context)->observer;

	if (observer)
		observer->segment(observer->context, segment);
	return 0;
}

static int note_bootconfig(void *context, uint64_t offset, uint64_t size, struct error *err)
{
	((struct reader *)context)->tree->reading.has_bootconfig = true;
	return 0;
}

int tree_read(struct tree *tree, const struct cpio_input *input, bool takes_digests,
	      const struct read_observer *observer, struct error *err)
{
	static const struct cpio_visitor visitor = { .segment_begin = begin_segment,
						     .member = read_member,
						     .data = read_data,
						     .segment_end = end_segment,
						     .bootconfig = note_bootconfig };
	struct reader reader = { .tree = tree,
				 .unpack = { .fs = &tree->fs, .flattens = true },
				 .observer = observer,
				 .takes_digests = takes_digests };
	int r;

	tree->reading.input = *input;
	tree->has_own_root = true;
	if (builtin_unpack(&tree->fs) < 0)
		return error_memory(err);
	tree->fs.from.label = "the archive";
	r = cpio_walk(input, &visitor, &reader, err);
	unpack_cleanup(&reader.unpack);
	free(reader.gathered.items);
	return r;
}

/* Unpacks an image once more, as far as one member. */
struct fetcher {
	uint64_t members_left;
	size_t size;
	byte_array *bytes;
};

#define EFETCHED ECANCELED

static int fetch_member(void *context, const struct cpio_member *member, struct error *err)
{
	return --((struct fetcher *)context)->members_left == 0;
}

static int fetch_data(void *context, const char *bytes, size_t size, bool last, struct error *err)
{
	struct fetcher *fetcher = context;

	size = MIN(size, fetcher->size - fetcher->bytes->count);
	if (bytes_append(fetcher->bytes, bytes, size) < 0)
		return error_memory(err);
	return fetcher->bytes->count == fetcher->size ? -EFETCHED : 0;
}

int tree_file_read(struct tree *tree, const struct inode *file, size_t size, byte_array *bytes,
		   struct error *err)
{
	const struct content *content = content_of(tree, file);
	const struct cpio_input *input = &tree->reading.input;

	size = MIN(size, file->node->size);
	if (array_reserve(bytes, size + 1) < 0)
		return error_memory(err);
	bytes->items[size] = '\0';
	if (size == 0)
		return 0;
	if (content->is_packed && !content->whole) {
		static const struct cpio_visitor visitor = { .member = fetch_member,
							     .data = fetch_data };
		struct fetcher fetcher = { .members_left = content->member,
					   .size = size,
					   .bytes = bytes };
		int r = cpio_walk(input, &visitor, &fetcher, err);

		return r == -EFETCHED ? 0 : r ?: error_changed(err, "the image");
	}
	bytes->count = size;
	if (!content->whole)
		return input->read(input->context, bytes->items, size, content->offset, err);
	memcpy(bytes->items, content->whole, size);
	return 0;
}

int tree_file_examine(struct tree *tree, const struct inode *file, bool with_dynamic,
		      struct binary *binary, struct error *err)
{
	struct content *content = content_of(tree, file);
	AUTO(array) byte_array start = { 0 }, whole = { 0 };
	uint64_t size = file->node->size;

	if (!content->is_packed) {
		int r = tree_file_read(tree, file, CPIO_PIECE, &start, err);

		if (r == 0 && examine_start(tree, content, start.items, start.count, size) < 0)
			return error_memory(err);
		if (r == 0 && with_dynamic && !content->dynamic &&
		    has_dynamic_part(&content->program, size))
			r = tree_file_read(tree, file, size, &whole, err);
		if (r < 0)
			return r;
		if (whole.items && examine_dynamic(tree, content, &whole) < 0)
			return error_memory(err);
	}
	binary->is_executable = mode_is_executable(file->node->mode);
	binary->program = content->program;
	if (with_dynamic && content->dynamic)
		binary->dynamic = *content->dynamic;
	return 0;
}

int tree_file_modinfo(struct tree *tree, const struct inode *file, struct modinfo *info,
		      struct error *err)
{
	struct content *content = content_of(tree, file);
	uint64_t size = file->node->size;

	if (!content->modinfo && !content->is_packed && size > 0 && size <= ELF_HELD_MAX) {
		AUTO(array) byte_array bytes = { 0 };
		int r = tree_file_read(tree, file, size, &bytes, err);

		if (r < 0)
			return r;
		if (examine_module(tree, content, &bytes) < 0)
			return error_memory(err);
	}
	*info = content->modinfo ? *content->modinfo : (struct modinfo){ 0 };
	return 0;
}
