/* The kernel's rules for unpacking one member after another (init/initramfs.c), on a model. */
#pragma once

#include "cpio/walk.h"
#include "merge/rootfs.h"

enum unpack_fault {
	UNPACK_FINE,
	/* The member is dropped. */
	UNPACK_BAD_NAME,
	UNPACK_BAD_TARGET,
	UNPACK_BAD_TYPE,
	UNPACK_STRAY_DATA,
	UNPACK_NO_PARENT,
	UNPACK_OVER_FOLDER,
	UNPACK_LOST_LINK,
	/* The member is unpacked, with an effect that nobody meant. */
	UNPACK_KILLS_SYMLINK,
	UNPACK_CHANGES_LINKS,
	UNPACK_KEEPS_DEVICE,
	/* It is dropped by a kernel that has the usual archive of its own, and unpacked here. */
	UNPACK_OVER_BUILTIN,
};

static inline bool unpack_drops(enum unpack_fault fault)
{
	return fault != UNPACK_FINE && fault < UNPACK_KILLS_SYMLINK;
}

/* Whether it would not come about if the name had been unlinked first. */
static inline bool unpack_needs_guard(enum unpack_fault fault)
{
	return fault >= UNPACK_KILLS_SYMLINK && fault <= UNPACK_KEEPS_DEVICE;
}

struct unpack {
	struct rootfs *fs;
	const struct image *image; /* that the members are of, or NULL */
	struct table links;
	struct arena arena;
};

/* What unpacking a member is going to do. */
struct unpack_step {
	enum unpack_fault fault;
	struct dentry *folder;
	struct dentry *existing;   /* what has the name now, or is in the way of it */
	struct dentry *first_name; /* of the file that it is a hard link to */
	char name[NAME_MAX + 1];
};

void unpack_foresee(struct unpack *unpack, const struct cpio_member *member,
		    struct unpack_step *step);
/* Returns 0 or -ENOMEM. *made is NULL if the member made nothing. */
int unpack_apply(struct unpack *unpack, const struct cpio_member *member,
		 const struct unpack_step *step, struct dentry **made);
void unpack_cleanup(struct unpack *unpack);

/* Continues a sentence that begins with the member's name. */
const char *unpack_fault_text(enum unpack_fault fault);
