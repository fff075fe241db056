#include "source/spool.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"

#define LAST_RESORT "/var/tmp"
#define BUFFER_SIZE (256 * KIB)

int unnamed_create_linkable(const char *folder)
{
	return checked(open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
}

int unnamed_create(const char *folder)
{
	int fd = unnamed_create_linkable(folder);
	AUTO_FREE char *path = NULL;

	if (fd != -EOPNOTSUPP && fd != -EISDIR)
		return fd;
	path = path_join(folder, TEMPORARY_PREFIX "XXXXXX");
	fd = path ? checked(mkostemp(path, O_CLOEXEC)) : -ENOMEM;
	if (fd >= 0)
		unlink(path);
	return fd;
}

/* -EOPNOTSUPP if it cannot. Whatever can clone has O_TMPFILE too, so this writes nothing on FAT. */
static int create_if_clones(const char *folder)
{
	AUTO_CLOSE int fd = unnamed_create_linkable(folder);

	return fd < 0 || ioctl(fd, FICLONE, fd) == 0 ? fd_take(&fd) : -EOPNOTSUPP;
}

bool folder_refuses_clones(const char *folder)
{
	AUTO_CLOSE int fd = create_if_clones(folder);

	return fd == -EOPNOTSUPP;
}

/* The nearest writable folder from the rule's `near`, or else from the source, upwards; or NULL. */
static char *folder_above(const struct spool_rule *rule, const char *source)
{
	char *folder;

	if (!rule->goes_above_source || (!rule->near && !source))
		return NULL;
	folder = rule->near ? strdup(rule->near) : path_folder(source);
	while (folder && strcmp(folder, "/") != 0 &&
	       faccessat(AT_FDCWD, folder, W_OK, AT_EACCESS) < 0) {
		AUTO_FREE char *below = folder;

		folder = path_folder(below);
	}
	return folder;
}

/* Takes `fd`. NULL without memory. */
static struct spool *spool_of(int fd, const char *folder)
{
	AUTO(spool) struct spool *spool = calloc(1, sizeof(*spool));
	struct stat st;

	if (!spool) {
		close(fd);
		return NULL;
	}
	spool->file.source = (struct source_file){
		.fd = fd, .steady = true, .is_spool = true, .is_dense = true
	};
	spool->block =
		fstat(fd, &st) < 0 ? BLOCK_USUAL : MIN(MAX(st.st_blksize, BLOCK_USUAL), BLOCK_MOST);
	spool->buffer = malloc(BUFFER_SIZE);
	spool->label = text_join("the temporary file in ", folder);
	return spool->buffer && spool->label ? TAKE(spool) : NULL;
}

int spool_new(const struct spool_rule *rule, const char *source, struct spool **result,
	      struct error *err)
{
	AUTO_FREE char *above = folder_above(rule, source);
	const char *folder = rule->folder ? rule->folder : above, *temporary = getenv("TMPDIR");
	int fd = !folder ? -1 : rule->insists ? unnamed_create(folder) : create_if_clones(folder);
	bool is_in_tmpdir = fd < 0 && !rule->insists;

	if (is_in_tmpdir) {
		folder = temporary && *temporary ? temporary : LAST_RESORT;
		fd = unnamed_create(folder);
	}
	if (fd < 0 && rule->insists)
		return error_cause(err, fd, "%s: cannot hold a temporary file", folder);
	if (fd < 0)
		return error_set(
			err, fd,
			"%s: cannot hold a temporary file: %s; set TMPDIR to another folder",
			folder, strerror(-fd));
	*result = spool_of(fd, folder);
	if (!*result)
		return error_memory(err);
	(*result)->is_in_tmpdir = is_in_tmpdir;
	return 0;
}

struct spool *spool_new_solo(const struct spool_rule *rule)
{
	int fd = unnamed_create_linkable(rule->solo_folder);

	return fd < 0 ? NULL : spool_of(fd, rule->solo_folder);
}

void spool_free(struct spool *spool)
{
	if (!spool)
		return;
	fd_cleanup(&spool->file.source.fd);
	free(spool->buffer);
	free(spool->label);
	free(spool);
}

/* Long runs of zeros become holes, so that a small image that expands hugely fills no disk. */
static int flush(struct spool *spool, struct error *err)
{
	uint64_t offset = spool->size - spool->buffered;
	int r = 0;

	if (spool->buffered == BUFFER_SIZE && bytes_are_zero(spool->buffer, BUFFER_SIZE))
		spool->file.source.is_dense = false;
	else
		r = io_write_at(spool->file.source.fd, spool->buffer, spool->buffered, offset);
	spool->buffered = 0;
	if (r == -ENOSPC && spool->is_in_tmpdir)
		return error_set(err, r, "%s: cannot write: %s; set TMPDIR to another folder",
				 spool->label, strerror(-r));
	return r < 0 ? error_cause(err, r, "%s: cannot write", spool->label) : 0;
}

int spool_append(struct spool *spool, const char *bytes, size_t size, struct error *err)
{
	int r = 0;

	while (r == 0 && size > 0) {
		size_t count = MIN(size, BUFFER_SIZE - spool->buffered);

		memcpy(spool->buffer + spool->buffered, bytes, count);
		spool->buffered += count;
		spool->size += count;
		bytes += count;
		size -= count;
		r = spool->buffered == BUFFER_SIZE ? flush(spool, err) : 0;
	}
	return r;
}

/*
 * The holes on both sides give a large file an extent of its own. Btrfs keeps the whole of an
 * extent while any of it is cloned, and FIEMAP takes two clones from one extent for shared.
 */
int spool_make_way(struct spool *spool, uint64_t size, struct error *err)
{
	bool is_large = size >= BLOCK_USUAL;
	int r = 0;

	if (is_large || spool->ends_with_large_file) {
		r = flush(spool, err);
		spool->size = round_up(spool->size, spool->block) + spool->block;
	}
	spool->ends_with_large_file = is_large;
	return r;
}

int spool_finish(struct spool *spool, struct error *err)
{
	struct source_file source;
	struct stat st;
	int r = flush(spool, err);

	if (r < 0)
		return r;
	free(TAKE(spool->buffer));
	source = spool->file.source;
	/* Truncating makes XFS write the file out and wait, so it is only for a final hole. */
	if (((uint64_t)lseek(source.fd, 0, SEEK_END) != spool->size &&
	     ftruncate(source.fd, (off_t)spool->size) < 0) ||
	    fstat(source.fd, &st) < 0)
		return error_errno(err, "%s", spool->label);
	source.path = spool->label;
	source.stamp = stamp_of(&st);
	spool->file = file_image_of(&source);
	return 0;
}
