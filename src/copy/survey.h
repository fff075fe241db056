/* Asking, without copying anything, whether a file could share the blocks of an image's sources. */
#pragma once

#include "copy/copy.h"

/* Why the image's first file of a block or more, or else any, could not be cloned into `fd`. */
enum reason survey_first_file(const struct image *image, int fd);

struct survey {
	uint64_t shareable, refused; /* the bytes of files, by what their filesystem answers */
	enum reason reason;          /* for the refusal */
};

/* Tries one file of each filesystem. */
struct survey survey_filesystems(const struct image *image, int fd);
