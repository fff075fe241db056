#include "source/twin.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/io.h"

/* Looking a name up as if a folder were the root. */

struct lookup {
	const struct recipe *recipe;
	char *path; /* so far; "" for the machine's root */
	size_t length, root_length;
	struct stat *st;
	unsigned symlinks;
};

static int follow(struct lookup *lookup, const char *name);

static int go_back_to(struct lookup *lookup, size_t length)
{
	lookup->length = length;
	lookup->path[length] = '\0';
	return checked(lstat(length > 0 ? lookup->path : "/", lookup->st));
}

static int follow_link(struct lookup *lookup, size_t folder_length)
{
	char target[PATH_MAX];
	ssize_t size = readlink(lookup->path, target, sizeof(target) - 1);
	int r;

	if (size < 0)
		return negative_errno();
	if (++lookup->symlinks > SYMLINKS_MAX)
		return -ELOOP;
	target[size] = '\0';
	r = go_back_to(lookup, *target == '/' ? lookup->root_length : folder_length);
	return r < 0 ? r : follow(lookup, target);
}

static int step(struct lookup *lookup, const char *name, size_t size)
{
	size_t before = lookup->length;

	if (!S_ISDIR(lookup->st->st_mode))
		return -ENOTDIR;
	if (size == 1 && *name == '.')
		return 0;
	if (size == 2 && memcmp(name, "..", 2) == 0)
		return before == lookup->root_length
			       ? 0
			       : go_back_to(lookup, strrchr(lookup->path, '/') - lookup->path);
	if (before + 1 + size >= PATH_MAX)
		return -ENAMETOOLONG;
	lookup->path[before] = '/';
	*(char *)mempcpy(lookup->path + before + 1, name, size) = '\0';
	lookup->length += 1 + size;
	if (recipe_leaves_out(lookup->recipe, lookup->st, lookup->path + before + 1))
		return -ENOENT;
	if (lstat(lookup->path, lookup->st) < 0)
		return negative_errno();
	return S_ISLNK(lookup->st->st_mode) ? follow_link(lookup, before) : 0;
}

static int follow(struct lookup *lookup, const char *name)
{
	int r = 0;

	while (r == 0 && *(name += strspn(name, "/"))) {
		size_t size = strcspn(name, "/");

		r = step(lookup, name, size);
		name += size;
	}
	return r;
}

/*
 * Follows every symlink, and never leaves `root`, which is canonical. Gives the canonical path, and
 * opens nothing. What the rules leave out does not exist. Returns a negative errno and no message.
 */
static int resolve_inside(const char *root, const char *name, const struct recipe *recipe,
			  char path[PATH_MAX], struct stat *st)
{
	struct lookup lookup = { .recipe = recipe, .path = path, .st = st };
	int r;

	lookup.root_length = strcmp(root, "/") == 0 ? 0 : stpcpy(path, root) - path;
	r = go_back_to(&lookup, lookup.root_length);
	if (r == 0)
		r = follow(&lookup, name);
	if (lookup.length == 0)
		stpcpy(path, "/");
	return r;
}

#define PIECE_SIZE (64 * KIB)

void candidate_cleanup(struct candidate *candidate)
{
	fd_cleanup(&candidate->file.fd);
}

/* A ctime in the future tells only that the clock is wrong. */
static bool has_just_changed(const struct twin_rule *rule, const struct stamp *stamp)
{
	return stamp->ctime > rule->began && stamp->ctime <= clock_now(CLOCK_REALTIME);
}

/* Only the first store to a clean page sets the times, and these make a page clean as they write
 * it. */
static bool protect_pages(int fd)
{
	struct statfs fs;

	return fstatfs(fd, &fs) == 0 &&
	       (fs.f_type == XFS_SUPER_MAGIC || (uint32_t)fs.f_type == BTRFS_SUPER_MAGIC) &&
	       sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE_AND_WAIT) == 0;
}

/*
 * A file that is open for writing can change through a mapping and keep its stamp. A lease tells
 * whether it is, but only root and its owner get one. A writer who came while the lease is held
 * would raise a signal, so that is one that is ignored.
 */
static bool stamp_shows_changes(int fd)
{
	int r = checked(fcntl(fd, F_SETSIG, SIGURG));

	if (r == 0)
		r = checked(fcntl(fd, F_SETLEASE, F_RDLCK));
	fcntl(fd, F_SETLEASE, F_UNLCK);
	return r == 0 || (r != -EAGAIN && protect_pages(fd));
}

bool candidate_open(struct candidate *candidate, const struct recipe *recipe, const char *name,
		    uint64_t size)
{
	const struct twin_rule *rule = &recipe->twins;
	AUTO(error) struct error ignored = { 0 };
	struct source_file *file = &candidate->file;
	struct stat st;

	candidate_cleanup(candidate);
	candidate->matched = 0;
	if (!rule->folder || resolve_inside(rule->folder, name, recipe, candidate->path, &st) < 0 ||
	    !S_ISREG(st.st_mode) || (uint64_t)st.st_size != size ||
	    !filesystem_holds(&rule->filesystem, candidate->path, &st))
		return false;
	*file = (struct source_file){
		.path = candidate->path, .stamp = stamp_of(&st), .fd = -1, .is_twin = true
	};
	if (!has_just_changed(rule, &file->stamp))
		file->fd = source_file_open(file, &ignored);
	if (file->fd < 0 || !stamp_shows_changes(file->fd))
		candidate_cleanup(candidate);
	return file->fd >= 0;
}

bool candidate_compare(struct candidate *candidate, const char *bytes, size_t size)
{
	char found[PIECE_SIZE];

	for (size_t done = 0; done < size; done += PIECE_SIZE) {
		size_t piece = MIN(PIECE_SIZE, size - done);

		if (io_read_at(candidate->file.fd, found, piece, candidate->matched + done) < 0 ||
		    memcmp(found, bytes + done, piece) != 0)
			return false;
	}
	candidate->matched += size;
	return true;
}

int candidate_confirm(struct candidate *candidate, struct error *err)
{
	AUTO_CLOSE int fd = fd_take(&candidate->file.fd);

	return source_file_check(&candidate->file, fd, err);
}
