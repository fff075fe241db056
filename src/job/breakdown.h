/* Where the bytes of an image go. */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "format/walk.h"

#define BREAKDOWN_LARGEST 10

struct weight {
	char name[NEWC_NAMESIZE_MAX];
	uint64_t bytes;
};

/* The heaviest first. */
struct ranking {
	struct weight weights[BREAKDOWN_LARGEST];
	size_t count;
};

/* Zeroed to begin with. */
struct breakdown {
	uint64_t entries;
	/* Of the image itself; what these leave of its size is padding. */
	uint64_t data, headers, compressed, bootconfig;
	/* Unpacked sizes, whatever the segment. */
	uint64_t content;
	struct ranking files, folders;

	struct table by_folder;
	struct folder_sum *newest;
	struct arena arena;
};

/* Walk an image with this and the breakdown, and then call breakdown_finish(). */
extern const struct cpio_visitor breakdown_visitor;
void breakdown_finish(struct breakdown *breakdown);
void breakdown_cleanup(struct breakdown *breakdown);
