/*
 * Writers and readers for a tree whose files tell whether they are whole.
 *
 *   race edit TREE SEED SECONDS PAUSE_MS    fills TREE, then edits it in bursts
 *   race read MOUNT READERS SECONDS HOW     HOW is "plain", "pinned" or "remounted"
 *   race check FILE                         checks one archive
 *
 * Every word of a file holds its version and the two sizes that this version may have, mixed
 * with the word's position. So a mix of versions, a misplaced block, or one version's data at
 * another's size all show, with no log to consult.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define FILES 12
#define WRITERS 3
#define WORDS_MAX 16384
#define SIZE_BITS 20
#define SIZE_MASK ((1U << SIZE_BITS) - 1)
#define READERS_MAX 256

enum way {
	READ,
	MMAP,
	SENDFILE,
	COPY,
	WAYS
};
enum edit {
	IN_PLACE,
	RESIZE,
	RENAME_OVER,
	DELETE,
	EDITS
};

static const char *folder, *how;
static unsigned seed, pause_ms;
static time_t deadline;
static atomic_uint edits, refused, failed, whole[WAYS];

struct file {
	char path[PATH_MAX], spare[PATH_MAX];
	uint64_t version;
	size_t words, other_words;
};

static uint64_t word_at(uint64_t stamp, size_t index)
{
	return stamp ^ index * 0x9e3779b97f4a7c15ULL;
}

static void put_words(const struct file *file, const char *path, size_t from, size_t to)
{
	uint64_t stamp =
		(file->version << SIZE_BITS | file->words) << SIZE_BITS | file->other_words;
	int fd = open(path, O_WRONLY | O_CREAT, 0644);
	uint64_t words[WORDS_MAX];
	struct stat st;

	for (size_t i = from; i < to; i++)
		words[i] = word_at(stamp, i);
	if (fd < 0 || fstat(fd, &st) < 0 ||
	    pwrite(fd, words + from, 8 * (to - from), 8 * (off_t)from) !=
		    8 * (ssize_t)(to - from) ||
	    futimens(fd, (struct timespec[]){ st.st_atim, st.st_mtim }) < 0 || close(fd) < 0)
		err(1, "%s", path);
}

static void resize(struct file *file)
{
	if (file->other_words > file->words)
		put_words(file, file->path, file->words, file->other_words);
	else if (truncate(file->path, 8 * (off_t)file->other_words) < 0)
		err(1, "%s", file->path);
	file->words = file->other_words;
}

static void edit(struct file *file, enum edit kind, unsigned *state)
{
	if (file->words == 0)
		kind = RENAME_OVER;
	if (kind == RESIZE) {
		resize(file);
		return;
	}
	file->version++;
	file->other_words = 1 + rand_r(state) % WORDS_MAX;
	if (kind != IN_PLACE)
		file->words = kind == DELETE ? 0 : 1 + rand_r(state) % WORDS_MAX;
	if (kind != DELETE)
		put_words(file, kind == IN_PLACE ? file->path : file->spare, 0, file->words);
	if ((kind == DELETE && unlink(file->path) < 0) ||
	    (kind == RENAME_OVER && rename(file->spare, file->path) < 0))
		err(1, "%s", file->path);
}

static void *write_files(void *number)
{
	struct file files[FILES / WRITERS] = { 0 };
	unsigned writer = *(unsigned *)number, state = seed * WRITERS + writer;

	for (unsigned i = 0; i < FILES / WRITERS; i++) {
		snprintf(files[i].path, PATH_MAX, "%s/%u-%u", folder, i, writer);
		snprintf(files[i].spare, PATH_MAX, "%s.%u-%u", folder, i, writer);
		edit(&files[i], RENAME_OVER, &state);
	}
	while (time(NULL) < deadline) {
		for (int burst = rand_r(&state) % 8; burst >= 0; burst--, edits++)
			edit(&files[rand_r(&state) % (FILES / WRITERS)], rand_r(&state) % EDITS,
			     &state);
		usleep(rand_r(&state) % (1000 * pause_ms));
	}
	return NULL;
}

static size_t field(const char *header, size_t index)
{
	char digits[9] = "";

	memcpy(digits, header + 6 + 8 * index, 8);
	return strtoul(digits, NULL, 16);
}

static void check_file(const char *name, const char *data, size_t size)
{
	uint64_t stamp, word;

	if (size < 8)
		errx(1, "WRONG BYTES: %s is empty", name);
	memcpy(&stamp, data, 8);
	if (size != 8 * (stamp & SIZE_MASK) && size != 8 * (stamp >> SIZE_BITS & SIZE_MASK))
		errx(1, "WRONG BYTES: %s never had %zu bytes in this version", name, size);
	for (size_t i = 0; i < size / 8; i++) {
		memcpy(&word, data + 8 * i, 8);
		if (word != word_at(stamp, i))
			errx(1, "WRONG BYTES: %s is torn at byte %zu", name, 8 * i);
	}
}

static void check_archive(const char *bytes, size_t size)
{
	for (size_t at = 0, data; at + 124 <= size && memcmp(bytes + at, "070701", 6) == 0;
	     at = (data + field(bytes + at, 6) + 3) & ~3UL) {
		data = (at + 110 + field(bytes + at, 11) + 3) & ~3UL;
		if (strcmp(bytes + at + 110, "TRAILER!!!") == 0 && size == ((data + 511) & ~511UL))
			return;
		if (S_ISREG(field(bytes + at, 1)) && data + field(bytes + at, 6) <= size)
			check_file(bytes + at + 110, bytes + data, field(bytes + at, 6));
	}
	errx(1, "WRONG BYTES: the archive of %zu bytes is malformed", size);
}

/* Returns false on an error. Ending early without one would be a wrong byte. */
static bool transfer(int from, int to, size_t size, enum way way)
{
	char *map = way == MMAP ? mmap(NULL, size, PROT_READ, MAP_SHARED, from, 0) : NULL;
	char buffer[50000];
	size_t done = 0;
	ssize_t n = map == MAP_FAILED ? -1 : 1;

	for (; n > 0 && done < size; done += n) {
		if (way == MMAP) /* from the kernel, a failed page is EFAULT and not SIGBUS */
			n = write(to, map + done, size - done);
		else if (way == SENDFILE)
			n = sendfile(to, from, NULL, size - done);
		else if (way == COPY)
			n = copy_file_range(from, NULL, to, NULL, size - done, 0);
		else if ((n = read(from, buffer, sizeof(buffer))) > 0)
			n = write(to, buffer, n);
	}
	if (map && map != MAP_FAILED)
		munmap(map, size);
	if (n == 0)
		errx(1, "WRONG BYTES: the archive ended at %zu of %zu", done, size);
	return n > 0;
}

static bool check_copy(int fd, size_t size)
{
	char *bytes = malloc(size);
	bool is_read = pread(fd, bytes, size, 0) == (ssize_t)size;

	if (is_read)
		check_archive(bytes, size);
	free(bytes);
	return is_read;
}

static void read_once(int archive, unsigned reader, enum way way)
{
	char path[PATH_MAX];
	struct stat st;
	int copy;

	snprintf(path, sizeof(path), "%s/out/race-%u", folder, reader);
	copy = way == COPY ? open(path, O_RDWR | O_CREAT | O_TRUNC, 0600) : memfd_create("copy", 0);
	if (copy >= 0 && fstat(archive, &st) == 0 && transfer(archive, copy, st.st_size, way) &&
	    check_copy(copy, st.st_size))
		whole[way]++;
	else if (strcmp(how, "remounted") == 0 ||
		 (strcmp(how, "plain") == 0 && (errno == EIO || errno == EFAULT)))
		failed++;
	else
		err(1, "a read failed after its open had succeeded (way %d)", way);
	close(copy);
}

static void *read_archives(void *number)
{
	unsigned reader = *(unsigned *)number;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/initramfs.cpio", folder);
	for (unsigned round = reader; time(NULL) < deadline; round++) {
		int archive = open(path, O_RDONLY);

		if (archive < 0) {
			refused++;
			usleep(20000);
			continue;
		}
		read_once(archive, reader, round % WAYS);
		close(archive);
	}
	return NULL;
}

static unsigned number(const char *text)
{
	return strtoul(text, NULL, 10);
}

static void run_threads(unsigned count, void *(*run)(void *))
{
	pthread_t threads[READERS_MAX];
	unsigned numbers[READERS_MAX];

	for (unsigned i = 0; i < count; i++) {
		numbers[i] = i;
		if (i >= READERS_MAX - 1 ||
		    pthread_create(&threads[i], NULL, run, &numbers[i]) != 0)
			errx(1, "cannot start thread %u", i);
	}
	for (unsigned i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	struct stat st;

	if (argc == 3 && strcmp(argv[1], "check") == 0)
		return stat(argv[2], &st) < 0 || !check_copy(open(argv[2], O_RDONLY), st.st_size);
	if (argc != 6)
		errx(2, "see the top of race.c for its usage");
	folder = argv[2];
	deadline = time(NULL) + number(argv[4]);
	if (strcmp(argv[1], "edit") == 0) {
		seed = number(argv[3]);
		pause_ms = number(argv[5]);
		run_threads(WRITERS, write_files);
		printf("%u edits\n", edits);
		return 0;
	}
	how = argv[5];
	run_threads(number(argv[3]), read_archives);
	printf("whole: %u read, %u mapped, %u sent, %u copied; %u failed; %u opens refused\n",
	       whole[READ], whole[MMAP], whole[SENDFILE], whole[COPY], failed, refused);
	return !(whole[READ] && whole[MMAP] && whole[SENDFILE] && whole[COPY]);
}
