#include "format/pe.h"

#include <endian.h>
#include <string.h>

#define HEADER_POINTER_AT 0x3c

struct pe_header {
	char magic[4];
	uint16_t machine, sections;
	uint32_t time, symbols_at, symbols;
	uint16_t optional_size, flags;
};

struct pe_section {
	char name[8];
	uint32_t size, address;
	uint32_t stored_size, offset; /* the first is rounded up */
	char rest[16];
};

static int read_part(const struct cpio_input *file, void *part, size_t size, uint64_t offset,
		     struct error *err)
{
	if (offset + size > file->size)
		return error_set(err, -EBADMSG, "is a PE file that is cut short in its headers");
	return file->read(file->context, part, size, offset, err);
}

/* Of several profiles, the first is booted by default, and its sections override the common ones.
 */
static int find_sections(const struct cpio_input *file, struct pe_section *ucode,
			 struct pe_section *initrd, struct error *err)
{
	struct pe_header header = { 0 };
	struct pe_section section;
	unsigned profiles = 0;
	uint32_t pointer = 0;
	uint64_t at;
	int r = read_part(file, &pointer, sizeof(pointer), HEADER_POINTER_AT, err);

	if (r == 0)
		r = read_part(file, &header, sizeof(header), le32toh(pointer), err);
	if (r < 0)
		return r;
	if (memcmp(header.magic, "PE\0", sizeof(header.magic)) != 0)
		return error_set(err, -EBADMSG, "begins like a UKI, but has no PE header");
	at = le32toh(pointer) + sizeof(header) + le16toh(header.optional_size);
	for (unsigned i = 0; i < le16toh(header.sections) && profiles < 2; i++) {
		r = read_part(file, &section, sizeof(section), at + i * sizeof(section), err);
		if (r < 0)
			return r;
		profiles += strncmp(section.name, ".profile", sizeof(section.name)) == 0;
		if (strncmp(section.name, ".ucode", sizeof(section.name)) == 0)
			*ucode = section;
		if (strncmp(section.name, ".initrd", sizeof(section.name)) == 0)
			*initrd = section;
	}
	return 0;
}

static int locate(const struct cpio_input *file, const struct pe_section *section,
		  struct uki_section *result, struct error *err)
{
	*result = (struct uki_section){ .offset = le32toh(section->offset),
					.size = le32toh(section->size) };
	if (result->size > 0 && (result->size > le32toh(section->stored_size) ||
				 result->offset + result->size > file->size))
		return error_set(err, -EBADMSG, "is a UKI that is cut short in its %s section",
				 section->name);
	return 0;
}

int uki_find_sections(const struct cpio_input *file, struct uki_section sections[UKI_SECTIONS],
		      struct error *err)
{
	struct pe_section ucode = { 0 }, initrd = { 0 };
	int r = find_sections(file, &ucode, &initrd, err);

	if (r < 0)
		return r;
	if (ucode.size == 0 && initrd.size == 0)
		return error_set(err, -EMEDIUMTYPE,
				 "is a kernel, a UKI or another EFI program with no .initrd "
				 "section; give its initramfs instead");
	r = locate(file, &ucode, &sections[0], err);
	return r < 0 ? r : locate(file, &initrd, &sections[1], err);
}
