/* A file to copy or to look into: a mounted archive, or any ordinary file. */
#pragma once

#include "image/remote.h"

/* Must not be moved once it is open. */
struct archive {
	const struct image *image;
	struct remote *remote; /* NULL for an ordinary file */
	struct file_image file;
	struct joined_image sections; /* of a UKI, if `image` is its initramfs */
};

#define ARCHIVE_INIT                                                                               \
	{                                                                                          \
		.file.source.fd = -1                                                               \
	}

/* Borrows `path`. */
int archive_open(const char *path, struct archive *archive, struct error *err);
/* Makes an open UKI stand for its initramfs. Fails for a format that is no source. */
int archive_find_initramfs(struct archive *archive, const char *label, enum format *format,
			   struct error *err);
struct cpio_input archive_input(const struct archive *archive);
void archive_cleanup(struct archive *archive);
