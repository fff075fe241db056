/* Looking things up in the kernel's mount table. */
#pragma once

#include <sys/types.h>

#include "base/scope.h"

#define MOUNTS_PATH "/proc/self/mountinfo"
#define MOUNT_TYPE "fuse.vcpio"
/* Unlisted names in such a mount: the link that makes a snapshot, and a folder with the virtual
 * archive. */
#define SNAPSHOT_NAME ".snapshot"
#define SNAPSHOT_INO 4
#define VIRTUAL_NAME ".virtual"

struct mount_info {
	char type[64];
	char root[PATH_MAX];  /* the folder of the filesystem that is mounted */
	char point[PATH_MAX]; /* where */
	uid_t fuse_owner;     /* -1 unless FUSE */
};

/* Both return -ENOENT if there is no such mount. */
int mounts_find_device(pid_t viewer, dev_t device, struct mount_info *info); /* 0: ourselves */
int mounts_find_holder(int fd, struct mount_info *info);

/* Whether that device is one of vcpio's own mounts. */
bool mounts_is_vcpio(dev_t device);

/* Whether two texts of the table differ in what is mounted within `folder`. */
bool mounts_differ_within(const char *before, const char *after, const char *folder);
