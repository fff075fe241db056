#include "live/watch_limits.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/io.h"

#define SHARE 4
#define LIMIT_OF_OLD 8192

static size_t read_limit(const char *path)
{
	AUTO(array) byte_array text = { 0 };

	return io_read_file(path, &text) == 0 ? strtoul(text.items, NULL, 10) : SIZE_MAX;
}

size_t watch_limit(void)
{
	size_t machine = read_limit("/proc/sys/fs/inotify/max_user_watches");
	size_t namespace = read_limit("/proc/sys/user/max_inotify_watches");
	size_t limit = MIN(machine, namespace);

	return (limit == SIZE_MAX ? LIMIT_OF_OLD : limit) / SHARE;
}

const char *watch_obstacle(int folder)
{
	/* Their files can change without this kernel's knowing. */
	static const uint32_t elsewhere[] = {
		NFS_SUPER_MAGIC,
		0x65735546 /* FUSE */,
		0xff534d42 /* CIFS */,
		0xfe534d42 /* SMB2 */,
		V9FS_MAGIC,
		0x00c36400 /* Ceph */,
		AFS_FS_MAGIC,
		AFS_SUPER_MAGIC,
		OCFS2_SUPER_MAGIC,
		0x01161970 /* GFS2 */,
		0x0bd00bd0 /* Lustre */,
		0x786f4256 /* vboxsf */,
		CODA_SUPER_MAGIC,
		PROC_SUPER_MAGIC,
		SYSFS_MAGIC,
	};
	struct statfs fs;

	if (fstatfs(folder, &fs) < 0)
		return "the filesystem of a source is unknown";
	for (size_t i = 0; i < COUNT_OF(elsewhere); i++)
		if ((uint32_t)fs.f_type == elsewhere[i])
			return "a source is on a network, FUSE or virtual filesystem";
	return NULL;
}
