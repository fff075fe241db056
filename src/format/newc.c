#include "format/newc.h"

#include <stddef.h>
#include <sys/stat.h>

#include "base/text.h"

#define MAGIC_SIZE 6
#define FIELD_SIZE 8
#define FIELD_COUNT 13

static_assert(offsetof(struct newc_header, check) == (FIELD_COUNT - 1) * sizeof(uint32_t),
	      "the header begins with its fields, in the order of the wire");

void newc_encode(const struct newc_header *header, char out[NEWC_HEADER_SIZE])
{
	uint32_t fields[FIELD_COUNT];

	memcpy(fields, header, sizeof(fields));
	out = mempcpy(out, header->has_check ? "070702" : "070701", MAGIC_SIZE);
	for (size_t i = 0; i < FIELD_COUNT; i++)
		for (int shift = 4 * (FIELD_SIZE - 1); shift >= 0; shift -= 4)
			*out++ = "0123456789ABCDEF"[fields[i] >> shift & 0xf];
}

const char *newc_decode(const char bytes[NEWC_HEADER_SIZE], struct newc_header *header)
{
	uint32_t fields[FIELD_COUNT];

	if (memcmp(bytes, "070707", MAGIC_SIZE) == 0)
		return "an odc header, which the kernel does not read; use cpio -H newc";
	header->has_check = memcmp(bytes, "070702", MAGIC_SIZE) == 0;
	if (!header->has_check && memcmp(bytes, "070701", MAGIC_SIZE) != 0)
		return "no cpio header where one should be";
	bytes += MAGIC_SIZE;
	for (size_t i = 0; i < FIELD_COUNT; i++) {
		uint32_t field = 0;

		for (const char *end = bytes + FIELD_SIZE; bytes < end; bytes++) {
			unsigned digit = (unsigned char)*bytes - '0';
			unsigned letter = ((unsigned char)*bytes | 0x20) - 'a';

			if (digit > 9 && letter > 5)
				return "a header field is not hexadecimal";
			field = field << 4 | (digit <= 9 ? digit : 10 + letter);
		}
		fields[i] = field;
	}
	memcpy(header, fields, sizeof(fields));
	return NULL;
}

bool newc_can_link(const struct newc_header *header)
{
	return header->nlink >= 2 && !S_ISDIR(header->mode) && !S_ISLNK(header->mode);
}

struct newc_link_key newc_link_key(const struct newc_header *header)
{
	return (struct newc_link_key){ .ino = header->ino,
				       .dev_major = header->dev_major,
				       .dev_minor = header->dev_minor,
				       .type = header->mode & S_IFMT };
}

bool newc_same_link(const void *item, const void *key)
{
	return memcmp(item, key, sizeof(struct newc_link_key)) == 0;
}

uint32_t newc_sum(uint32_t sum, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		sum += ((const unsigned char *)bytes)[i];
	return sum;
}

const char *const newc_early_folders[] = { "kernel/x86/microcode/", "kernel/firmware/acpi/" };

bool newc_is_early(const char *name)
{
	return text_starts_with(name, newc_early_folders[0]) || newc_is_acpi_table(name);
}

bool newc_is_acpi_table(const char *name)
{
	return text_starts_with(name, newc_early_folders[1]);
}
