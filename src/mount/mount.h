/* Presenting a live archive as a FUSE filesystem. */
#pragma once

#include "base/text.h"
#include "job/build.h"
#include "mount/live/live.h"

#define ARCHIVE_NAME "initramfs.cpio"
#define COMMON_HALF_NAME "common.cpio"
#define HOST_HALF_NAME "host.cpio"
#define OUT_NAME "out"
#define FLEET_OUT_NAME ".out" /* a folder can have only one parent, so each host has a link */
#define REFLINK_NAME "reflink"

/* For how long open files are served after a signal, unless --linger says otherwise. */
#define LINGER_SECONDS 60

struct mount_options {
	struct live_options live;
	const char *mountpoint; /* canonical, or /dev/fd/N */
	const char *source;     /* for the mount table */
	const char *name;
	const char *outdir; /* canonical, or NULL */
	bool pins;
	const char *pin_folder; /* NULL to choose one */
	bool as_link;
	const char *reflink_folder; /* NULL for where pins go */
	bool keeps_holes;
	uint64_t linger_seconds;
	struct mode_rule mode;
	string_array fuse_options;
	bool forbids_symlinks, skips_atime;

	/* Called once the archive is readable. */
	void (*ready)(void *context);
	void *context;
};

/* Zeroed to begin with. Must not be moved. */
struct mount_setup {
	struct builder builder;
	struct mtimes mtimes;
	struct chunk_store store;
	struct mount_options options;
};

/* Opens the sources, and completes the options that the user has `asked` for. */
int mount_set_up(struct mount_setup *setup, const struct request *request,
		 const struct mount_options *asked, const struct env *env, struct error *err);
void mount_setup_cleanup(struct mount_setup *setup);

/* Whether an archive of this name leaves room for reflink/ and the names that it leads through. */
bool mount_name_allows_reflink(const char *archive);

/* Whether users other than the mounting one may come to the mount. */
bool mount_admits_others(const struct mount_options *options);
bool mount_has_option(const struct mount_options *options, const char *wanted);

/* Whether someone else has made the mount, and hands over its /dev/fuse. */
static inline bool mount_is_descriptor(const char *mountpoint)
{
	return text_starts_with(mountpoint, "/dev/fd/");
}

/* Serves until it is unmounted or told to end by a signal. Once for a process. */
int mount_run(const struct mount_options *options, struct error *err);
