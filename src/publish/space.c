#include "publish/space.h"

#include <fcntl.h>

/* One that cannot be read is taken to share nothing. */
static uint64_t exclusive_bytes_of(const struct target *target)
{
	AUTO_CLOSE int fd = open(target->path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
	struct space space;

	return fd >= 0 && extents_count_space(fd, &space) == 0 ? space.exclusive
							       : (uint64_t)target->st.st_size;
}

/* The new file is not asked, since XFS and Btrfs free the others' blocks some time after they go.
 */
void space_count(const struct fill *fill, const struct target *target, int fd)
{
	struct report *report = fill->report;
	uint64_t block = clone_block_size(fd);

	report->has_space = fill->options->counts_space || report->spooled > 0;
	if (!report->has_space)
		return;
	report->exclusive_before = target->path && target->exists ? exclusive_bytes_of(target) : 0;
	report->exclusive = report->unchanged ? report->exclusive_before
					      : round_up(report->written + report->spooled, block);
}
