/* Presenting a live archive as a FUSE filesystem. */
#pragma once

#include "copy/save.h"
#include "live/live.h"

#define ARCHIVE_NAME "initramfs.cpio"
#define STATUS_NAME "status.json"
#define OUT_NAME "out"

struct mount_options {
	struct live_options live;
	const char *mountpoint; /* canonical, or /dev/fd/N */
	const char *source;     /* for the mount table */
	const char *name;
	const char *outdir; /* canonical, or NULL */
	bool pins;
	const char *pin_folder; /* NULL to choose one */
	bool keeps_holes;
	struct mode_rule mode;
	string_array fuse_options;

	/* Called once the archive is readable. */
	void (*ready)(void *context);
	void *context;
};

/* Serves until it is unmounted or told to end by a signal. Once for a process. */
int mount_run(const struct mount_options *options, struct error *err);
