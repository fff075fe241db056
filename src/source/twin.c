#include "source/twin.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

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

/*
 * Such a file can change through a mapping and keep its stamp. Only root and its owner may ask. A
 * writer who came while the lease is held would raise a signal, so that is one that is ignored.
 */
static bool is_open_for_writing(int fd)
{
	bool is_refused;

	if (fcntl(fd, F_SETSIG, SIGURG) < 0)
		return false;
	is_refused = fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN;
	fcntl(fd, F_SETLEASE, F_UNLCK);
	return is_refused;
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
	if (file->fd < 0 || is_open_for_writing(file->fd))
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
