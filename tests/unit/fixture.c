#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>

#include "base/io.h"
#include "job/build.h"
#include "unit.h"

static char folder[PATH_MAX];
static uint64_t state;

void fixture_enter(void)
{
	snprintf(folder, sizeof(folder), "%s/vcpio-unit.XXXXXX", getenv("TMPDIR") ?: "/tmp");
	ck_assert_ptr_nonnull(mkdtemp(folder));
	ck_assert_int_eq(chdir(folder), 0);
}

static int remove_one(const char *path, const struct stat *st, int type, struct FTW *where)
{
	return remove(path);
}

void fixture_leave(void)
{
	ck_assert_int_eq(nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS), 0);
}

void random_seed(uint64_t seed)
{
	state = seed;
}

uint64_t random_below(uint64_t limit)
{
	state = state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (state >> 24) % limit;
}

void make_file(const char *path, size_t size)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
	AUTO_FREE char *bytes = malloc(size + 1);

	ck_assert_int_ge(fd, 0);
	for (size_t i = 0; i < size; i++)
		bytes[i] = (char)(1 + random_below(255));
	ck_assert_int_eq(io_write(fd, bytes, size), 0);
}

/* Bytes on both sides of "/" make the order of whole names differ from that of a walk. */
static void append_name(char *path)
{
	static const char letters[] = "a-.0 \n\xff";
	size_t length = random_below(4) == 0 ? 200 + random_below(55) : 1 + random_below(3);
	char *end = stpcpy(path + strlen(path), "/a");

	for (size_t i = 1; i < length; i++)
		*end++ = letters[random_below(sizeof(letters) - 1)];
	*end = '\0';
}

static size_t random_size(void)
{
	static const size_t edges[] = { 0, 512, 4096, 8192, 65536 };
	size_t edge = edges[random_below(COUNT_OF(edges))];

	size_t size = edge + random_below(random_below(2) ? 5 : 4096);

	return MAX(size, 2) - 2;
}

void make_random_tree(void)
{
	char folder_path[PATH_MAX] = "tree", file[PATH_MAX] = "";
	bool has_folders = random_below(5) > 0;

	ck_assert_int_eq(mkdir("tree", 0755), 0);
	for (int i = 0; i < 60; i++) {
		uint64_t kind = random_below(10);
		char path[PATH_MAX];

		if (random_below(12) == 0 || strlen(folder_path) > 3500)
			stpcpy(folder_path, "tree");
		stpcpy(path, folder_path);
		append_name(path);
		if (faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
			continue;
		if (kind < 3 && has_folders) {
			ck_assert_int_eq(mkdir(path, 0755), 0);
			stpcpy(folder_path, path);
		} else if (kind == 3) {
			ck_assert_int_eq(symlink(path_name(path), path), 0);
		} else if (kind == 4 && *file) {
			ck_assert_int_eq(link(file, path), 0);
		} else {
			make_file(path, random_size());
			stpcpy(file, path);
		}
	}
}

static struct diagnostics ignored;
const struct env silent_env = { .diagnostics = &ignored };

struct request request_of(const char *const *sources)
{
	struct request request = { .sources.items = (const char **)sources, .save.no_sync = true };

	while (sources[request.sources.count])
		request.sources.count++;
	return request;
}

struct layout *plan_tree(uint32_t align)
{
	struct request request = request_of(SOURCES("tree"));
	AUTO(builder) struct builder builder;
	struct error err = { 0 };
	struct layout *layout;

	request.layout.align = align;
	ck_assert_int_eq(builder_init(&builder, &request, &silent_env, &err), 0);
	ck_assert_int_eq(builder_open(&builder, NULL, &err), 0);
	ck_assert_int_eq(builder_lay_out(&builder, &layout, &err), 0);
	return layout;
}

char *read_whole(const struct image *image)
{
	char *bytes = malloc(image->size);
	struct error err = { 0 };

	ck_assert_int_eq(image_read(image, bytes, image->size, 0, &err), 0);
	return bytes;
}
