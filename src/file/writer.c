#include "file/writer.h"

#include <linux/magic.h>
#include <linux/msdos_fs.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "base/clock.h"

/* In no namespace that a filesystem has, so no file can have it. */
#define NO_ATTRIBUTE "vcpio.none"

/* A device number may be reused, so it is trusted only for a moment. */
static uint32_t filesystem_type(int fd, uint64_t dev)
{
	static _Thread_local struct {
		uint64_t dev;
		int64_t expiry;
		uint32_t type;
	} last;
	int64_t now = clock_now(CLOCK_MONOTONIC_COARSE);
	struct statfs fs;

	if (dev != last.dev || now >= last.expiry) {
		last.dev = dev;
		last.expiry = now + SECOND / 10;
		last.type = fstatfs(fd, &fs) == 0 ? fs.f_type : 0;
	}
	return last.type;
}

void writer_wait(int fd, const struct stamp *stamp)
{
	uint32_t attributes;

	switch (filesystem_type(fd, stamp->dev)) {
	case XFS_SUPER_MAGIC:
	case BTRFS_SUPER_MAGIC:
	case EXT4_SUPER_MAGIC:
	case TMPFS_MAGIC:
	case OVERLAYFS_SUPER_MAGIC:
	case FUSE_SUPER_MAGIC:
	case NFS_SUPER_MAGIC:
		/* This takes the lock wherever reading does not. */
		lseek(fd, (off_t)stamp->size, SEEK_HOLE);
		break;
	case MSDOS_SUPER_MAGIC:
		ioctl(fd, FAT_IOCTL_GET_ATTRIBUTES, &attributes);
		break;
	default:
		/* On a writable mount, the kernel takes the lock before it refuses this. */
		if (fremovexattr(fd, NO_ATTRIBUTE) < 0 && errno == EROFS)
			lseek(fd, (off_t)stamp->size, SEEK_HOLE);
	}
}
