/* Asking, without copying anything, whether a file could share the blocks of an image's sources. */
#pragma once

#include "copy/report.h"
#include "image/image.h"

/* Why the image's first file of a block or more, or else any, could not be cloned into `fd`. */
enum reason survey_first_file(const struct image *image, int fd);

/* The block size of `fd`, if it could share and the image's own alignment is in the way; or 0. */
uint64_t survey_better_align(const struct image *image, int fd);
/* Opens the image's first file that is large enough to be shared anywhere; -1 if there is none. */
int survey_open_source(const struct image *image);

struct survey {
	uint64_t shareable, refused; /* the bytes of files, by what their filesystem answers */
	enum reason reason;          /* for the refusal */
	uint64_t better_align;
};

/* Tries one file of each filesystem. */
struct survey survey_filesystems(const struct image *image, int fd);
