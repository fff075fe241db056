#include "check/unpacked_system.h"

#include <fnmatch.h>
#include <string.h>

#include "deps/system.h"

/* A larger file is taken to need nothing. */
#define ELF_SIZE_MAX (64 * MIB)
#define TABLE_SIZE_MAX (4 * MIB)

static struct unpacked_system *from_system(struct system *system)
{
	return (struct unpacked_system *)system;
}

static bool has_dynamic_part(const struct program *program, uint64_t size)
{
	return program->machine != EM_NONE && !program->fault && size <= ELF_SIZE_MAX;
}

bool unpacked_system_wants(const struct cpio_member *member, const struct content *content)
{
	const char *name = path_name(member->name);

	if (strcmp(name, "ld.so.cache") == 0 || fnmatch("ld-musl-*.path", name, 0) == 0)
		return member->header.size <= TABLE_SIZE_MAX;
	return has_dynamic_part(&content->program, member->header.size);
}

int unpacked_system_keep(struct unpacked *unpacked, struct content *content,
			 const byte_array *bytes, struct error *err)
{
	struct elf_input input = { .bytes = bytes->items, .fd = -1, .size = bytes->count };
	struct arena *arena = &unpacked->fs.arena;
	AUTO(error) struct error failure = { 0 };
	struct dynamic *dynamic;

	if (content->program.machine == EM_NONE) {
		content->whole = arena_copy(arena, bytes->items, bytes->count);
		return content->whole ? 0 : error_memory(err);
	}
	if (unpacked->lacks_libelf)
		return 0;
	content->dynamic = dynamic = arena_new(arena, struct dynamic);
	if (!dynamic || dynamic_read(&input, arena, dynamic, &failure) == -ENOMEM)
		return error_memory(err);
	unpacked->lacks_libelf = failure.code < 0;
	return 0;
}

/* Fetches a file whose data is raw, and has not gone by. */
static int fetch(struct unpacked_system *self, const struct inode *file, struct content *content)
{
	AUTO(array) byte_array bytes = { 0 };
	struct error *err = self->system.err;
	int r = 0;

	if (array_reserve(&bytes, file->node->size + 1) < 0)
		return error_memory(err);
	bytes.count = file->node->size;
	if (bytes.count > 0)
		r = self->input->read(self->input->context, bytes.items, bytes.count,
				      content->offset, err);
	return r < 0 ? r : unpacked_system_keep(self->unpacked, content, &bytes, err);
}

static int describe(struct unpacked_system *self, const struct inode *file, struct binary *binary)
{
	struct content content = *unpacked_content(self->unpacked, file);
	char interpreter[PATH_MAX];
	int r = unpacked_examine(self->input, self->unpacked, file, &content.program, interpreter,
				 self->system.err);

	if (r == 0 && self->reads_libraries && !content.is_examined &&
	    has_dynamic_part(&content.program, file->node->size))
		r = fetch(self, file, &content);
	if (r < 0)
		return r;
	binary->is_executable = mode_is_executable(file->node->mode);
	binary->program = content.program;
	if (content.dynamic)
		binary->dynamic = *content.dynamic;
	return program_keep(&binary->program, &self->arena) < 0 ? error_memory(self->system.err)
								: 0;
}

static int find(struct system *system, const char *path, const struct binary **result)
{
	struct unpacked_system *self = from_system(system);
	const struct inode *file = unpacked_find_file(self->unpacked, path);
	struct binary *binary;

	if (rootfs_is_overwhelmed(&self->unpacked->fs))
		return error_set(system->err, -E2BIG, ROOTFS_OVERWHELMED);
	*result = file ? table_find(&self->binaries, (uintptr_t)file, NULL, NULL) : NULL;
	if (!file || *result)
		return 0;
	*result = binary = arena_new(&self->arena, struct binary);
	if (!binary || table_add(&self->binaries, (uintptr_t)file, binary) < 0)
		return error_memory(system->err);
	return describe(self, file, binary);
}

static int read_whole(struct unpacked_system *self, const char *path, const char **bytes,
		      size_t *size)
{
	const struct inode *file = unpacked_find_file(self->unpacked, path);
	struct content *content = file ? unpacked_content(self->unpacked, file) : NULL;
	int r = 0;

	if (content && !content->whole && !content->is_examined &&
	    file->node->size <= TABLE_SIZE_MAX)
		r = fetch(self, file, content);
	*bytes = content ? content->whole : NULL;
	*size = *bytes ? file->node->size : 0;
	return r;
}

static int read_text(struct system *system, const char *path, const char **text)
{
	size_t size;

	return read_whole(from_system(system), path, text, &size);
}

/* Each format of ld.so.cache has its paths as plain strings. */
static int configured(struct system *system, const char *name, size_t index, char path[PATH_MAX])
{
	const char *cache, *at, *start;
	size_t size, length;
	int r = read_whole(from_system(system), "/etc/ld.so.cache", &cache, &size);

	stpcpy(path, "/");
	if (r < 0 || !cache || !search_path_append(path, name))
		return r;
	length = strlen(path) + 1;
	for (at = cache; (at = memmem(at, cache + size - at, path, length)) && index > 0; index--)
		at += length;
	if (!at)
		return 0;
	start = memrchr(cache, '\0', at - cache);
	start = strchr(start ? start + 1 : cache, '/');
	if (strlen(start) < PATH_MAX)
		stpcpy(path, start);
	return 1;
}

struct unpacked_system unpacked_system_of(const struct cpio_input *input, struct unpacked *unpacked,
					  bool reads_libraries, struct error *err)
{
	static const struct system_operations operations = { .find = find,
							     .read_text = read_text,
							     .configured = configured };

	return (struct unpacked_system){ .system = { .operations = &operations,
						     .command_path = STANDARD_COMMAND_PATH,
						     .err = err },
					 .input = input,
					 .unpacked = unpacked,
					 .reads_libraries = reads_libraries };
}

void unpacked_system_cleanup(struct unpacked_system *system)
{
	table_cleanup(&system->binaries);
	arena_cleanup(&system->arena);
}
