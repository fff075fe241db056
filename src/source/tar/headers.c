#include "source/tar/headers.h"

#include "base/text.h"

#define MODE_AT 100
#define MODE_SIZE 8
#define SIZE_AT 124
#define SIZE_SIZE 12
#define TYPE_AT 156
#define ACL_KEY " SCHILY.acl.access="

/* Reads the number that begins a field, which need not end in a NUL. False if none does. */
static bool read_number(const char *field, size_t size, int base, int64_t *number)
{
	char text[32] = "", *end;

	memcpy(text, field, MIN(size, sizeof(text) - 1));
	*number = strtoll(text, &end, base);
	return end != text;
}

/* GNU tar has the mask in the header's mode already, but bsdtar has the group's own entry there. */
static mode_t masked_by(const char *acl, size_t size)
{
	const char *mask = memmem(acl, size, "mask::", strlen("mask::"));
	mode_t masked = 0;

	for (size_t i = 0; mask && i < 3 && mask + strlen("mask::") + i < acl + size; i++)
		masked |= mask[strlen("mask::") + i] == '-' ? S_IRGRP >> i : 0;
	return masked;
}

/* Each record is "LENGTH KEY=VALUE\n". An empty value takes a global one back. */
static void read_records(const char *bytes, size_t size, struct pax_values *pax)
{
	static const char *const keys[PAX_KEYS] = { " uid=", " gid=", " mtime=" };

	for (int64_t length;
	     read_number(bytes, size, 10, &length) && length > 0 && (uint64_t)length <= size;
	     bytes += length, size -= length) {
		const char *key = memchr(bytes, ' ', length);
		size_t left = key ? bytes + length - key : 0;

		if (left > strlen(ACL_KEY) && memcmp(key, ACL_KEY, strlen(ACL_KEY)) == 0)
			pax->masked = masked_by(key, left);

		for (size_t i = 0; key && i < PAX_KEYS; i++) {
			size_t skipped = strlen(keys[i]);

			if (left > skipped && memcmp(key, keys[i], skipped) == 0)
				pax->has[i] = read_number(key + skipped, left - skipped, 10,
							  &pax->values[i]);
		}
	}
}

void tar_headers_correct(const char *bytes, size_t size, struct pax_values *global,
			 struct tar_entry *entry)
{
	int64_t *const fields[PAX_KEYS] = { &entry->uid, &entry->gid, &entry->mtime };
	struct pax_values own = { 0 };
	int64_t number;

	/* These types are of headers that only say something about the next one. */
	while (size >= TAR_BLOCK && bytes[TYPE_AT] && strchr("gxXLKAV", bytes[TYPE_AT])) {
		size_t body = read_number(bytes + SIZE_AT, SIZE_SIZE, 8, &number) ? number : 0;

		body = MIN(body, size - TAR_BLOCK);
		if (strchr("gxX", bytes[TYPE_AT]))
			read_records(bytes + TAR_BLOCK, body,
				     bytes[TYPE_AT] == 'g' ? global : &own);
		body = MIN(TAR_BLOCK + round_up(body, TAR_BLOCK), size);
		bytes += body;
		size -= body;
	}
	if (size >= TAR_BLOCK && read_number(bytes + MODE_AT, MODE_SIZE, 8, &number))
		entry->mode = (entry->mode & S_IFMT) | (number & ALLPERMS & ~own.masked);
	for (size_t i = 0; i < PAX_KEYS; i++)
		if (global->has[i] && !own.has[i])
			*fields[i] = global->values[i];
}
