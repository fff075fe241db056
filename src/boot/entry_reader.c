#include "boot/entry_reader.h"

#include <fcntl.h>
#include <string.h>

#include "base/io.h"
#include "base/text.h"
#include "boot/names.h"
#include "publish/durable.h"

#define ENTRY_SIZE_MAX MIB
#define BLANKS " \t\r"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct reader {
	const struct boot_pair *pair;
	int (*compare)(const char *, const char *, size_t);
	bool has_kernel, has_any_image, has_image, has_interim;
};

/* The first slash is optional. */
static bool names(const struct reader *reader, const char *word, const char *path,
		  const char *suffix)
{
	size_t length = strlen(++path);

	word += *word == '/';
	return reader->compare(word, path, length) == 0 &&
	       reader->compare(word + length, suffix, strlen(suffix) + 1) == 0;
}

static void read_line(struct reader *reader, char *line)
{
	const struct boot_pair *pair = reader->pair;
	char *rest;
	const char *key = strtok_r(line, BLANKS, &rest);

	for (const char *word; key && (word = strtok_r(NULL, BLANKS, &rest));) {
		if (strcasecmp(key, "linux") == 0) {
			reader->has_kernel = names(reader, word, pair->kernel, "");
		} else if (strcasecmp(key, "initrd") == 0) {
			reader->has_any_image = true;
			reader->has_image |= names(reader, word, pair->image, "");
			reader->has_interim |= names(reader, word, pair->image, INTERIM_SUFFIX);
		}
	}
}

enum entry_state entry_read_state(const char *path, const struct boot_pair *pair)
{
	AUTO_CLOSE int fd = checked(open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
	AUTO(array) byte_array text = { 0 };
	struct reader reader = { .pair = pair };
	char *rest;

	if (fd < 0 || io_read_all(fd, &text, ENTRY_SIZE_MAX) < 0)
		return fd == -ENOENT ? ENTRY_NONE : ENTRY_UNREADABLE;
	reader.compare = filesystem_is_fat(fd) ? strncasecmp : strncmp;
	rest = text.items +
	       (text_starts_with(text.items, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
	while (rest)
		read_line(&reader, strsep(&rest, "\n"));
	if (reader.has_image)
		return reader.has_kernel ? ENTRY_SAME_KERNEL : ENTRY_OTHER_KERNEL;
	if (reader.has_interim)
		return ENTRY_INTERIM;
	return reader.has_any_image ? ENTRY_FOREIGN : ENTRY_NONE;
}
