/* The input is a program, its loader, and every library that either asks for. */
#include <string.h>

#include "deps/start.h"
#include "fuzz.h"

struct one_file {
	struct system system;
	struct binary binary;
};

static int find(struct system *system, const char *path, const struct binary **binary)
{
	assert(*path == '/' && strlen(path) < PATH_MAX + 1);
	*binary = strlen(path) % 4 == 0 ? NULL : &((struct one_file *)system)->binary;
	return 0;
}

static int read_text(struct system *system, const char *path, const char **text)
{
	*text = NULL;
	return 0;
}

static int configured(struct system *system, const char *name, size_t index, char path[PATH_MAX])
{
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const struct system_operations operations = { .find = find,
							     .read_text = read_text,
							     .configured = configured };
	AUTO(error) struct error err = { 0 };
	AUTO(arena) struct arena arena = { 0 };
	AUTO_FREE char *copy = malloc(size + 1);
	struct one_file one = {
		.system = { .operations = &operations, .command_path = "/sbin", .err = &err },
		.binary = { .path = "/opt/run", .is_executable = true }
	};
	char interpreter[PATH_MAX];
	int r;

	assert(copy);
	memcpy(copy, bytes, size);
	one.binary.program = program_examine(copy, size, size, interpreter);
	r = dynamic_read(&(struct elf_input){ .bytes = copy, .fd = -1, .size = size }, &arena,
			 &one.binary.dynamic, &err);
	assert(r == 0);
	r = start_program(&(struct start){ .system = &one.system }, "fuzz", "/opt/run1");
	assert(r == 0 || (r == -EUNMET && strncmp(err.message, "fuzz ", 5) == 0));
	return 0;
}
