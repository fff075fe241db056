/*
 * Where each header, name and file of a plan goes. Laying it out does no I/O, and a header is
 * rendered only when a walk asks for it.
 */
#pragma once

#include "plan/plan.h"

#define ALIGN_DEFAULT 4096
#define ALIGN_MAX 65536

struct layout_options {
	uint32_t align;         /* a multiple of 4; anything less means none */
	bool aligns_only_large; /* files under `align` are not even aligned to the usual size */
	bool crc;
	uint32_t dev_major, dev_minor;
	/*
	 * If set, pad as gen_init_cpio does: only files of more than `align` bytes, and with no
	 * fillers. A file that this leaves unaligned is warned of there.
	 */
	struct diagnostics *without_fillers;
};

enum record_kind {
	RECORD_ENTRY,
	RECORD_FILLERS, /* the same filler, as often as it fits */
	RECORD_TRAILER,
	RECORD_OPEN_END, /* the filler once more, marked as the end of a common half */
	RECORD_RANGE,
	RECORD_GAP,
};

/* A record reaches to the next one; what it does not fill is NULs. */
struct record {
	uint64_t offset;
	uint32_t entry;    /* or the part, for a range */
	uint16_t namesize; /* with its padding */
	uint8_t kind;
};

struct span {
	uint64_t offset, end;
};

struct layout {
	struct image image;
	struct plan *plan; /* held */
	struct layout_options options;
	ARRAY(struct record) records; /* and one more, at the image's end */
	struct span *parts;           /* one for each of the plan's */
};

int layout_new(struct plan *plan, const struct layout_options *options, struct layout **result,
	       struct error *err);
void layout_free(struct layout *layout);
DEFINE_AUTO(layout, layout_free)
