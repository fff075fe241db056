#include "save/durable.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/io.h"

bool filesystem_is_fat(int fd)
{
	struct statfs fs;

	return fstatfs(fd, &fs) == 0 && fs.f_type == MSDOS_SUPER_MAGIC;
}

/*
 * On FAT, fsync() would point the temporary name at the clusters. A cut in the rename could then
 * leave both names on them, and whoever removed the one would free the other's. Syncing the folder
 * writes their chain and empties the disk's cache, while that name stays an empty file.
 */
int durable_contents(int folder, int fd)
{
	const unsigned whole =
		SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
	int r;

	if (!filesystem_is_fat(folder))
		return io_sync(fd);
	r = checked(sync_file_range(fd, 0, 0, whole));
	return r < 0 ? r : io_sync(folder);
}

/* The file comes first: a new name that the folder wrote would be that of an empty file. */
int durable_rename(int folder, int fd, int displaced)
{
	int r = fd >= 0 ? io_sync(fd) : 0;

	if (r == 0 && displaced >= 0)
		r = io_sync(displaced);
	if (r < 0)
		return r;
	r = io_sync(folder);
	return r == -EINVAL ? 0 : r; /* some filesystems cannot sync a folder */
}

/* The clusters are freed by the last close. Until that is synced too, a cut would lose them. */
int durable_remove(int folder, const char *name, bool syncs)
{
	bool keeps_order = syncs && filesystem_is_fat(folder);
	AUTO_CLOSE int held =
		keeps_order ? openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
	int r = checked(unlinkat(folder, name, 0));

	if (r < 0 || !keeps_order)
		return r;
	r = io_sync(folder);
	fd_cleanup(&held);
	return r < 0 ? r : io_sync(folder);
}
