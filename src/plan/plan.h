/*
 * What an image is made of, in order: segments of vcpio's own entries, and ranges of other images.
 * It has no offsets yet. Immutable once built, and reference-counted.
 */
#pragma once

#include "tree/tree.h"

enum entry_flag {
	ENTRY_ALIGNABLE = 1 << 0, /* a regular file that the kernel does not read early */
	ENTRY_GUARD = 1 << 1,     /* there only to unlink a name before it is overridden */
	ENTRY_IMPLIED = 1 << 2,   /* the root, which no source has described */
	ENTRY_GRAFTED = 1 << 3,   /* no other source has its name, so nothing can be in its way */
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
	PART_ENTRIES,   /* entries and a trailer */
	PART_FORWARDED, /* a segment of another image or, if it is raw, a run of its members */
	PART_BOOTCONFIG,
};

struct part {
	enum part_kind kind;
	uint32_t first, count; /* of the plan's entries, or of the members of `initramfs` */
	uint32_t filler;       /* the entry to repeat as padding */
	bool stays_raw;        /* even with --compress */
	bool stays_open; /* it has no trailer, so that a host's entries are of the same archive */

	/* The rest is for the kinds other than PART_ENTRIES. */
	const struct image *image;
	uint64_t offset, size;
	uint64_t nuls;                     /* at its end */
	const struct codec *codec;         /* NULL if it is raw */
	const struct initramfs *initramfs; /* whose bytes `image` is, or NULL */
	bool follows_cut;    /* it goes on within an archive, where NULs would stop readers */
	bool is_uneven;      /* unpacked, its size is no multiple of 4 */
	bool is_root_stream; /* made by root_stream_part() */
};

/* A host's half is numbered from here, and so clashes with no generation of the common one. */
#define HOST_INODES 0x80000000U

struct plan {
	atomic_uint references;
	struct tree *tree;   /* has the sources that entries and parts point into, but no names */
	struct plan *common; /* held, if the tree borrows from that one's */
	ARRAY(struct entry) entries;
	ARRAY(struct part) parts;
	size_t count;         /* of the entries that a user would count, forwarded ones included */
	uint64_t found_bytes; /* of the files that have twins */
	bool has_odd_entry;   /* one that is to be warned of */
	int64_t newest_ctime;
	uint32_t inodes;
	bool names_inodes; /* their numbers come from the names, so that a new entry shifts no other
			    */
	bool is_common;    /* it is the first half of the archives of many hosts */
	bool is_host_half; /* it is to be unpacked behind `common` */
	struct table numbers; /* the inode numbers of its folders and links, if it names those */
	struct table summed;  /* with --crc, one node for each file that has data */
	struct arena arena;
};

/* Takes the tree, even if it returns NULL for want of memory. */
struct plan *plan_new(struct tree *tree);
/*
 * A common half that has nothing, to go before the plan of a host that shares none. iPXE hangs on
 * an empty file. NULL without memory.
 */
struct plan *plan_new_lead(const struct plan *whole, const struct codec *compression);
struct plan *plan_hold(struct plan *plan);
void plan_release(struct plan *plan);
DEFINE_AUTO(plan, plan_release)

/* Whether both give the same archive from the same files. */
bool plan_equal(const struct plan *a, const struct plan *b);
/* For comparing with a plan that is no longer at hand: equal digests mean equal archives. */
uint64_t plan_digest(const struct plan *plan);

const char *entry_name(const struct entry *entry, char name[NEWC_NAMESIZE_MAX]);
bool entry_is_early(const struct entry *entry);

/* Whether the plan is a host's half, and has to go on with an archive that is open. */
static inline bool plan_continues(const struct plan *plan)
{
	return plan->is_host_half && plan->parts.count == 0 &&
	       array_last(&plan->common->parts)->stays_open;
}

/* A part's codec in the output, under --compress with `compression`, which may be NULL. */
static inline const struct codec *part_codec(const struct part *part,
					     const struct codec *compression)
{
	return part->codec || part->stays_raw ? part->codec : compression;
}

/* `parent` and `node` must last as long as the plan, and make a name that the kernel accepts. */
struct entry entry_of(const char *parent, const struct node *node);

/* Adds a part whose entries the plan has, and numbers their inodes and links: 0 or -ENOMEM. */
int plan_add_entries(struct plan *plan, const struct part *part, const struct rules *rules);
/* Keeps the plan's newest_ctime and has_odd_entry up to date. */
void plan_note_node(struct plan *plan, const struct node *node);
/* A copy of `node` that belongs to the plan, or NULL. */
struct node *plan_keep_node(struct plan *plan, const struct node *node);
