/* The frozen contents of an archive, in order. Immutable once loaded, and reference-counted. */
#pragma once

#include "cpio/newc.h"
#include "source/folder/scan.h"
#include "source/initramfs.h"
#include "source/tracked.h"

/* The filler of a plan that has no folder of its own. */
#define PAD_FOLDER ".vcpio-pad"

enum entry_flag {
	ENTRY_ALIGNABLE = 1 << 0, /* a regular file that the kernel does not read early */
	ENTRY_GUARD = 1 << 1,     /* there only to unlink a name before it is overridden */
};

/* One name in the archive. */
struct entry {
	const struct node *node;
	const char *parent; /* "" at the top level */
	uint32_t ino, nlink;
	uint32_t size; /* of the data under this name: only the last of several has any */
	uint16_t name_length;
	uint16_t flags;
};

enum part_kind {
	PART_EARLY,      /* entries and a trailer, which must stay raw */
	PART_ENTRIES,    /* entries and a trailer */
	PART_RAW,        /* a range of a base image: raw members */
	PART_PACKED,     /* a range of a base image: compressed */
	PART_BOOTCONFIG, /* a range of a base image */
};

struct part {
	enum part_kind kind;
	uint32_t first, count; /* entries; a range has one, whose node says where it is */
	uint32_t filler;       /* the entry to repeat as padding */
	uint32_t follows_cut;  /* a range that goes on within an archive, where NULs would stop
				  readers */
};

struct plan {
	atomic_uint references;
	ARRAY(struct entry) entries;
	ARRAY(struct part) parts;
	size_t count; /* of the entries that a user would count, base images' included */
	bool is_private;
	bool has_remarks;     /* there is something to warn of */
	string_array remarks; /* the warnings that are not about one entry */
	size_t remarks_size, remarks_dropped;
	int64_t newest_ctime;
	uint32_t inodes;

	/* What the entries point into. */
	ARRAY(struct scan *) scans;
	ARRAY(struct initramfs *) images;
	struct tracked tracked;
	struct arena arena;
};

struct plan *plan_new(void);
struct plan *plan_hold(struct plan *plan);
void plan_release(struct plan *plan);
DEFINE_AUTO(plan, plan_release)

/* Whether both give the same archive from the same files. */
bool plan_equal(const struct plan *a, const struct plan *b);
/* Visits each folder of each scan, until a visit fails. */
int plan_each_contents(const struct plan *plan, scan_contents_fn visit, void *context);
/* While the plan is being loaded: keeps a warning or, past a great many, counts it. */
void plan_remark(struct plan *plan, const char *format, ...) PRINTF(2, 3);

const char *entry_name(const struct entry *entry, char name[NEWC_NAMESIZE_MAX]);
bool entry_is_early(const struct entry *entry);

static inline bool part_is_range(const struct part *part)
{
	return part->kind != PART_EARLY && part->kind != PART_ENTRIES;
}
