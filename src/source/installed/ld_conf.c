#include "source/installed/ld_conf.h"

#include <string.h>

#include "base/text.h"

#define BLANKS " \t\r"
#define INCLUDES_MAX 32 /* inside one another */

struct reader {
	struct sysroot *sysroot;
	string_array *folders;
	struct table read; /* the files, by their addresses */
	unsigned depth;
};

static int read_file(struct reader *reader, const char *path);

static int include(struct reader *reader, const char *including, const char *pattern)
{
	AUTO_FREE char *folder = path_folder(including);
	AUTO_FREE char *absolute = folder ? path_absolute(folder, pattern) : NULL;
	AUTO(array) string_array paths = { 0 };
	int r = absolute ? sysroot_glob(reader->sysroot, absolute, &paths)
			 : error_memory(reader->sysroot->err);

	reader->depth++;
	array_each(path, &paths)
		if (r == 0)
			r = read_file(reader, *path);
	reader->depth--;
	return r;
}

/* What follows an equals sign is the kind of C library, which has long been ignored. */
static int add_folder(struct reader *reader, char *path)
{
	size_t length = strcspn(path, "=");
	struct installed *folder;
	int r;

	while (length > 1 && strchr(BLANKS "/", path[length - 1]))
		length--;
	path[length] = '\0';
	r = sysroot_find(reader->sysroot, reader->sysroot->root, path, S_IFDIR, &folder);
	if (r < 0 || !folder)
		return r;
	return array_push(reader->folders, path) < 0 ? error_memory(reader->sysroot->err) : 0;
}

static int read_line(struct reader *reader, const char *path, char *line)
{
	char *state, *word;
	int r = 0;

	line[strcspn(line, "#")] = '\0';
	line += strspn(line, BLANKS);
	if (*line == '/')
		return add_folder(reader, line);
	word = strtok_r(line, BLANKS, &state);
	if (!word || strcmp(word, "include") != 0)
		return 0;
	while (r == 0 && (word = strtok_r(NULL, BLANKS, &state)))
		r = include(reader, path, word);
	return r;
}

static int read_file(struct reader *reader, const char *path)
{
	struct sysroot *sysroot = reader->sysroot;
	struct installed *file;
	char *text = NULL;
	int r = sysroot_find(sysroot, sysroot->root, path, S_IFREG, &file);

	if (r < 0 || !file || reader->depth > INCLUDES_MAX ||
	    set_has(&reader->read, (uintptr_t)file))
		return r;
	r = set_add(&reader->read, (uintptr_t)file) < 0 ? error_memory(sysroot->err)
							: sysroot_read(sysroot, file, &text);
	while (r == 0 && text)
		r = read_line(reader, path, strsep(&text, "\n"));
	return r;
}

int ld_conf_read(struct sysroot *sysroot, string_array *folders)
{
	struct reader reader = { .sysroot = sysroot, .folders = folders };
	int r = read_file(&reader, "/etc/ld.so.conf");

	table_cleanup(&reader.read);
	return r;
}
