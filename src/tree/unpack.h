/*
 * The kernel's rules for unpacking one member after another (init/initramfs.c), on a model. Before
 * any other archive it unpacks a built-in one, which is taken to have the default contents.
 */
#pragma once

#include "format/walk.h"
#include "tree/rootfs.h"

/* Adds the built-in dev, dev/console and root, unless a lower model has them: 0 or -ENOMEM. */
int builtin_unpack(struct rootfs *fs);
/* Gives the built-in names a dentry where a graft has them, to show how the two meet. */
void builtin_look_up(struct rootfs *fs);
/* The node of the built-in folder that `path` lies in, or NULL. */
const struct node *builtin_folder_above(const char *path);

static inline bool is_builtin(const struct dentry *dentry)
{
	return dentry->inode->node->flags & NODE_BUILTIN;
}

enum unpack_fault {
	UNPACK_FINE,
	/* The member is dropped. */
	UNPACK_BAD_NAME,
	UNPACK_FINAL_SLASH,
	UNPACK_SLASH_OVER_OTHER,
	UNPACK_BAD_TARGET,
	UNPACK_BAD_TYPE,
	UNPACK_STRAY_DATA,
	UNPACK_NO_PARENT,
	UNPACK_OVER_FOLDER,
	UNPACK_LOST_LINK,
	UNPACK_CUTS_ITS_WAY,
	/* The member is unpacked, with an effect that nobody meant. */
	UNPACK_KILLS_SYMLINK,
	UNPACK_CHANGES_LINKS,
	UNPACK_KEEPS_DEVICE,
	/* The member is dropped by a kernel with the usual built-in archive, and unpacked here. */
	UNPACK_OVER_BUILTIN,
};

static inline bool unpack_drops(enum unpack_fault fault)
{
	return fault != UNPACK_FINE && fault < UNPACK_KILLS_SYMLINK;
}

struct unpack {
	struct rootfs *fs;
	const struct image *image; /* that the members are of, or NULL */
	bool flattens; /* the members are to be written anew, and so get ordinary nodes */
	struct table links;
	struct arena arena;
};

/*
 * What unpacking a member is going to do. A name that only leads to a folder, such as `a/.`, or
 * `a/` for a symlink, has that folder as both `folder` and `existing`.
 */
struct unpack_step {
	enum unpack_fault fault;
	struct dentry *folder;
	struct dentry *existing;   /* what has the name now, or is in the way of it */
	struct dentry *symlink;    /* that a final slash has followed to `existing` */
	bool is_link;              /* an earlier member was a name of the same file */
	struct dentry *first_name; /* of that file; NULL if it was dropped */
	char name[NAME_MAX + 1];
};

/* Whether the member is a further name of a regular file, and brings no data for it. */
static inline bool unpack_only_links(const struct cpio_member *member,
				     const struct unpack_step *step)
{
	return S_ISREG(member->header.mode) && step->first_name && member->header.size == 0;
}

void unpack_foresee(struct unpack *unpack, const struct cpio_member *member,
		    struct unpack_step *step);
/* Whether the member might do what nobody meant, unless the name is unlinked first. */
bool unpack_needs_guard(const struct cpio_member *member, const struct unpack_step *step);
/*
 * Whether the member is no folder, but has a name that demands one and leads to one. It is dropped,
 * yet may remove that folder or change its mode and owner.
 */
bool unpack_strikes_folder(const struct unpack_step *step);
/* Returns 0 or -ENOMEM. *made is NULL if the member made nothing. */
int unpack_apply(struct unpack *unpack, const struct cpio_member *member,
		 const struct unpack_step *step, struct dentry **made);
void unpack_cleanup(struct unpack *unpack);

/* Continues a sentence that begins with the member's name. */
const char *unpack_fault_text(enum unpack_fault fault);
