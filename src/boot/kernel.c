#include "boot/kernel.h"

#include <dirent.h>
#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "base/path.h"
#include "base/text.h"
#include "remote/archive.h"

#define INFIX ".kernel-"
#define DIGEST_DIGITS 16

static int digest_of(const struct image *image, uint64_t *digest, struct error *err)
{
	char buffer[128 * KIB];

	*digest = 0;
	for (uint64_t done = 0; done < image->size; done += sizeof(buffer)) {
		size_t size = MIN(sizeof(buffer), image->size - done);
		int r = image_read(image, buffer, size, done, err);

		if (r < 0)
			return r;
		*digest = hash_bytes(buffer, size, *digest);
	}
	return 0;
}

static bool is_free_or_same(const char *path, uint64_t digest)
{
	AUTO(archive) struct archive there = ARCHIVE_INIT;
	AUTO(error) struct error ignored = { 0 };
	uint64_t other;
	struct stat st;

	if (lstat(path, &st) < 0)
		return errno == ENOENT;
	return S_ISREG(st.st_mode) && archive_open(path, &there, &ignored) == 0 &&
	       digest_of(there.image, &other, &ignored) == 0 && other == digest;
}

int kernel_choose_path(const struct image *kernel, const char *name, const char *image, char **path,
		       struct error *err)
{
	AUTO_FREE char *folder = path_folder(image);
	AUTO_FREE char *plain = folder ? path_join(folder, name) : NULL;
	uint64_t digest;
	int r = plain ? digest_of(kernel, &digest, err) : error_memory(err);

	if (r < 0)
		return r;
	if (strcmp(name, path_name(image)) != 0 && is_free_or_same(plain, digest)) {
		*path = TAKE(plain);
		return 0;
	}
	if (asprintf(path, "%s" INFIX "%0*" PRIx64, image, DIGEST_DIGITS, digest) >= 0)
		return 0;
	*path = NULL;
	return error_memory(err);
}

static bool is_named_after(const char *name, const char *image)
{
	size_t length = strlen(image);

	return text_starts_with(name, image) && text_starts_with(name + length, INFIX) &&
	       strlen(name) == length + strlen(INFIX) + DIGEST_DIGITS;
}

void kernel_remove_others(const char *image, const char *kept)
{
	AUTO_FREE char *folder = path_folder(image);
	DIR *names = folder ? opendir(folder) : NULL;

	if (!names)
		return;
	for (const struct dirent *entry; (entry = readdir(names));)
		if (is_named_after(entry->d_name, path_name(image)) &&
		    strcmp(entry->d_name, path_name(kept)) != 0)
			unlinkat(dirfd(names), entry->d_name, 0);
	closedir(names);
}
