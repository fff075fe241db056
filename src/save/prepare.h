/* Saving is prepare, then commit. This is what write, cp, stage and the drop-ins share. */
#pragma once

#include "save/fill.h"
#include "save/publish.h"

/* A file that is whole, on the disk and has its final permissions, but not yet its name. */
struct prepared {
	struct publish
		*file; /* to commit; NULL in a dry run, and if the old one is right already */
	int fd; /* has the bytes that the target is going to hold; -1 in a dry run that has none */
	struct report report;
	bool can_link; /* as `file` has it, or would */
	uint64_t room; /* the free space that there was */
};

#define PREPARED_INIT                                                                              \
	{                                                                                          \
		.fd = -1                                                                           \
	}

/* Changes nothing at `target`, which is a file's, and must outlast `prepared`. */
int image_prepare(const struct image *image, const struct target *target,
		  const struct save_options *options, struct prepared *prepared, struct error *err);
/* The bytes in `fd`. Borrows both. */
struct file_image prepared_image(const struct prepared *prepared, const char *label);
void prepared_cleanup(struct prepared *prepared);

/* All that there is to saving into a device, a pipe or standard output. */
int image_stream(const struct image *image, const struct target *target,
		 const struct save_options *options, struct report *report, struct error *err);

struct shortage {
	const char *label, *beside;
	uint64_t needed, room;
	bool needs_more; /* than `needed`, which is as far as it got */
};
/* Fails with -ENOSPC. */
int error_no_room(struct error *err, const struct shortage *shortage);
/* The bytes that can still be written on the filesystem of `fd`. */
uint64_t room_beside(int fd);
