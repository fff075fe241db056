#include "image/filesystem.h"

#include <linux/magic.h>
#include <sys/vfs.h>

struct filesystem filesystem_of(const char *path)
{
	struct filesystem filesystem = { 0 };
	struct statfs fs;
	struct stat st;

	if (stat(path, &st) < 0 || statfs(path, &fs) < 0)
		return filesystem;
	filesystem.dev = st.st_dev;
	filesystem.is_btrfs = (uint32_t)fs.f_type == BTRFS_SUPER_MAGIC;
	/* Btrfs mixes the subvolume's number into the second half. */
	memcpy(&filesystem.id, &fs.f_fsid, sizeof(filesystem.id));
	return filesystem;
}

bool filesystem_holds(const struct filesystem *filesystem, const char *path, const struct stat *st)
{
	struct filesystem other;

	if (st->st_dev == filesystem->dev || !filesystem->is_btrfs)
		return st->st_dev == filesystem->dev;
	other = filesystem_of(path);
	return other.is_btrfs && other.id == filesystem->id;
}
