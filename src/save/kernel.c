#include "save/kernel.h"

#include <inttypes.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "image/archive.h"
#include "image/range.h"
#include "save/loader_entry.h"

#define INFIX ".kernel-"
#define DIGEST_DIGITS 16

static int digest_of(const struct image *image, uint64_t *digest, struct error *err)
{
	return range_digest((struct range){ .image = image, .size = image->size }, digest, err);
}

enum occupant {
	OCCUPANT_NONE,
	OCCUPANT_SAME,
	OCCUPANT_OTHER,
};

static enum occupant occupant_of(const char *path, const struct image *kernel, uint64_t digest)
{
	AUTO(archive) struct archive there = ARCHIVE_INIT;
	AUTO(error) struct error ignored = { 0 };
	uint64_t other;
	struct stat st;

	if (lstat(path, &st) < 0)
		return errno == ENOENT ? OCCUPANT_NONE : OCCUPANT_OTHER;
	return S_ISREG(st.st_mode) && (uint64_t)st.st_size == kernel->size &&
			       archive_open(path, &there, &ignored) == 0 &&
			       digest_of(there.image, &other, &ignored) == 0 && other == digest
		       ? OCCUPANT_SAME
		       : OCCUPANT_OTHER;
}

static bool is_name_of_image(const char *name, const char *image)
{
	size_t length = strlen(image);

	return text_starts_with(name, image) &&
	       (!name[length] || strcmp(name + length, BACKUP_SUFFIX) == 0 ||
		strcmp(name + length, INTERIM_SUFFIX) == 0);
}

int kernel_choose_place(const struct image *kernel, const char *name, const char *image,
			struct kernel_place *place, struct error *err)
{
	AUTO_FREE char *folder = path_folder(image);
	AUTO_FREE char *path = folder ? path_join(folder, name) : NULL;
	char suffix[sizeof(INFIX) + DIGEST_DIGITS];
	enum occupant occupant;
	uint64_t digest;
	int r = path ? digest_of(kernel, &digest, err) : error_memory(err);

	if (r < 0)
		return r;
	occupant = is_name_of_image(name, path_name(image)) ? OCCUPANT_OTHER
							    : occupant_of(path, kernel, digest);
	if (occupant == OCCUPANT_OTHER) {
		snprintf(suffix, sizeof(suffix), INFIX "%0*" PRIx64, DIGEST_DIGITS, digest);
		free(path);
		path = text_join(image, suffix);
		if (!path)
			return error_memory(err);
		occupant = occupant_of(path, kernel, digest);
	}
	*place = (struct kernel_place){ .path = TAKE(path), .is_there = occupant == OCCUPANT_SAME };
	return 0;
}

static bool is_named_after(const char *name, const char *image)
{
	size_t length = strlen(image);

	return text_starts_with(name, image) && text_starts_with(name + length, INFIX) &&
	       strlen(name) == length + strlen(INFIX) + DIGEST_DIGITS;
}

struct finder {
	const char *image, *kept;
	struct arena *arena;
	string_array *paths;
};

static int add_if_other(int folder, const char *name, void *context)
{
	const struct finder *finder = context;
	const char *image_name = path_name(finder->image), *kept;
	AUTO_FREE char *path = NULL;

	if (!is_named_after(name, image_name) || strcmp(name, path_name(finder->kept)) == 0)
		return 0;
	path = text_join(finder->image, name + strlen(image_name));
	kept = path ? arena_string(finder->arena, path) : NULL;
	return kept ? array_push(finder->paths, kept) : -ENOMEM;
}

int kernel_find_others(int folder, const char *image, const char *kept, struct arena *arena,
		       string_array *paths)
{
	return folder_each_name(
		folder, add_if_other,
		&(struct finder){ .image = image, .kept = kept, .arena = arena, .paths = paths });
}
