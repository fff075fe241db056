#include "source/twin.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/io.h"
#include "source/inside.h"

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

bool candidate_open(struct candidate *candidate, const struct rules *rules, const char *name,
		    uint64_t size)
{
	const struct twin_rule *rule = &rules->twins;
	AUTO(error) struct error ignored = { 0 };
	struct source_file *file = &candidate->file;
	struct stat st;

	candidate_cleanup(candidate);
	candidate->matched = 0;
	if (!rule->folder || resolve_inside(rule->folder, name, rules, candidate->path, &st) < 0 ||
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
