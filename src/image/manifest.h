/*
 * The side channel's format: slices of a mounted archive, a page at a time. docs/formats.md has
 * the contract. Numbers are in the machine's byte order, since both ends share a kernel.
 */
#pragma once

#include <sys/ioctl.h>

#include "image/image.h"
#include "image/roles.h"

/* The file beside a mounted archive that says why the archive cannot be opened. */
#define STATUS_NAME "status.json"

#define MANIFEST_MAGIC 0x76637069 /* "vcpi" */
#define MANIFEST_VERSION 1

struct manifest_header {
	uint32_t magic;
	uint32_t version; /* asked for, and then answered in */
	uint64_t offset;  /* of the first slice; the client sets it */
	uint64_t image_size, entries;
	uint32_t used; /* of `slices` */
	uint32_t flags;
};

enum manifest_flag {
	MANIFEST_PRIVATE = 1 << 0,
	MANIFEST_UNALIGNED = 1 << 1,
	MANIFEST_SPARSE = 1 << 2, /* the mount has --sparse=auto */
	MANIFEST_MISFITS = BLOCK_SIZES,
};

/* Followed by the bytes or the NUL-terminated path, and by NULs up to a multiple of 8. */
struct manifest_slice {
	uint32_t kind;
	uint32_t extra_size;
	uint64_t size;
};

/* Precedes the path of a file slice, and counts as part of `extra_size`. */
struct manifest_file {
	uint64_t offset;
	struct stamp stamp;
};

/* An ioctl's argument has a size of 14 bits, but of 13 on some machines. */
#define MANIFEST_PAGE_SIZE (_IOC_SIZEMASK & ~7U)

struct manifest_page {
	struct manifest_header header;
	char slices[MANIFEST_PAGE_SIZE - sizeof(struct manifest_header)];
};

#define MANIFEST_IOCTL _IOWR(0xcb, 0x56, struct manifest_page)

/* Asks a mount what it reads these files as. It fills in their roles. */
struct roles_page {
	uint64_t count;
	struct file_roles
		files[(MANIFEST_PAGE_SIZE - sizeof(uint64_t)) / sizeof(struct file_roles)];
};

#define ROLES_IOCTL _IOWR(0xcb, 0x57, struct roles_page)

/* Answers the request in page->header. Returns the bytes of the page that are used. */
int manifest_fill(const struct image *image, struct manifest_page *page, struct error *err);

/* Checks all of an answer, and sets *end to the offset at which its slices end. */
bool manifest_is_valid(const struct manifest_page *page, uint64_t offset, uint64_t image_size,
		       uint64_t *end);
/* Offers the slices of a valid page. */
int manifest_walk(const struct manifest_page *page, const struct user *opener,
		  struct slice_walk *walk);
