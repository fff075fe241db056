#include "inspect/interpreter.h"

#include <elf.h>
#include <stddef.h>
#include <string.h>

#define SHEBANG_MAX 256

struct elf {
	const char *bytes;
	size_t size;
	bool is_64, is_big_endian;
};

/* 0 beyond the end. */
static uint64_t elf_number(const struct elf *elf, uint64_t offset, size_t width)
{
	uint64_t number = 0;

	if (offset > elf->size || width > elf->size - offset)
		return 0;
	for (size_t i = 0; i < width; i++)
		number = number << 8 |
			 (unsigned char)
				 elf->bytes[offset + (elf->is_big_endian ? i : width - 1 - i)];
	return number;
}

#define FIELD_OF(elf, at, type, field)                                                             \
	elf_number(elf, (at) + offsetof(type, field), sizeof(((type *)0)->field))
#define FIELD(elf, at, type, field)                                                                \
	((elf)->is_64 ? FIELD_OF(elf, at, Elf64_##type, field)                                     \
		      : FIELD_OF(elf, at, Elf32_##type, field))

static bool take_path(const char *bytes, size_t size, const char *ends, char path[PATH_MAX])
{
	size_t length = 0;

	while (length < MIN(size, PATH_MAX - 1) && !strchr(ends, bytes[length]))
		length++;
	*(char *)mempcpy(path, bytes, length) = '\0';
	return length > 0;
}

static bool find_in_elf(const char *bytes, size_t size, char path[PATH_MAX])
{
	struct elf elf = { .bytes = bytes,
			   .size = size,
			   .is_64 = bytes[EI_CLASS] == ELFCLASS64,
			   .is_big_endian = bytes[EI_DATA] == ELFDATA2MSB };
	uint64_t at = FIELD(&elf, 0, Ehdr, e_phoff), step = FIELD(&elf, 0, Ehdr, e_phentsize);

	for (uint64_t left = FIELD(&elf, 0, Ehdr, e_phnum); left > 0 && at < size;
	     left--, at += step) {
		uint64_t offset = FIELD(&elf, at, Phdr, p_offset);

		if (FIELD(&elf, at, Phdr, p_type) == PT_INTERP)
			return offset < size && take_path(bytes + offset, size - offset, "", path);
	}
	return false;
}

bool interpreter_find(const char *bytes, size_t size, char path[PATH_MAX])
{
	size_t start = 2;

	if (size >= EI_NIDENT && memcmp(bytes, ELFMAG, SELFMAG) == 0)
		return find_in_elf(bytes, size, path);
	if (size < start || memcmp(bytes, "#!", start) != 0)
		return false;
	size = MIN(size, SHEBANG_MAX);
	while (start < size && (bytes[start] == ' ' || bytes[start] == '\t'))
		start++;
	return take_path(bytes + start, size - start, " \t\n", path);
}
