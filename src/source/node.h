/* One file of any type, as it will appear in the archive, and where its data is. */
#pragma once

#include "base/arena.h"
#include "image/range.h"
#include "source/rules.h"

/* A canonical folder, then a name as long as the archive allows. */
#define LOCATION_MAX (2 * PATH_MAX + 2)

enum node_flag {
	NODE_IN_FOLDER = 1 << 0,  /* `location` is the folder, not the file */
	NODE_LINKED = 1 << 1,     /* may have other names in the archive */
	NODE_PRIVATE = 1 << 2,    /* someone may not read it */
	NODE_CLAMPED = 1 << 3,    /* its mtime does not fit the format */
	NODE_MEMBER = 1 << 4,     /* of an initramfs that is forwarded */
	NODE_BUILTIN = 1 << 5,    /* the kernel has it before it unpacks an image */
	NODE_ALIASED = 1 << 6,    /* found in a folder, and its inode has other names somewhere */
	NODE_CAPABLE = 1 << 7,    /* it has file capabilities */
	NODE_IN_IMAGE = 1 << 8,   /* of a container, so its data is in `image` */
	NODE_BACKED = 1 << 9,     /* it is the start of a backed_node, and so must not be copied */
	NODE_REOWNED = 1 << 10,   /* it is set-ID, and --owner has changed whom it runs as */
	NODE_GENERATED = 1 << 11, /* its `image` is a memory_image that holds only its data */
};

/* Immutable once built. The strings belong to whatever holds the node. */
struct node {
	const char *name;
	union {
		const char *location; /* NULL for a symlink */
		const struct image *image;
	};
	struct stamp stamp;
	uint64_t size; /* of its data */
	union {
		uint64_t offset; /* of its data in that file or image */
		const char *target;
		dev_t rdev;
	};
	uint32_t uid, gid, mtime;
	uint32_t check; /* the sum of its data, with --crc */
	int watch;      /* the watcher's number for its inode, or 0 */
	uint16_t mode, flags;
};

/* A node whose data is read from a twin, and from where its source has it if the twin fails. */
struct backed_node {
	struct node node;
	struct source_file spare;
	uint64_t spare_offset;
};

/* Fills in all that stat() tells, but not the name, the location or a symlink's target. */
void node_describe(struct node *node, const struct stat *st, const struct rules *rules,
		   const struct owner *owner);
/* For a node from a container, whose ids are not this machine's: only --owner replaces them. */
void node_adopt(struct node *node, int64_t mtime, const struct rules *rules);
/* Makes a node from a container a name of the file that the address `file` stands for. */
void node_link(struct node *node, const void *file);
void node_set_mtime(struct node *node, int64_t seconds, const struct rules *rules);
void node_set_target(struct node *node, const char *target);
/* Reads the target of the symlink `name` in `folder`. Returns a negative errno and no message. */
int node_read_target(struct node *node, int folder, const char *name, struct arena *arena);

/* A regular file of bytes that vcpio has made, which are copied. NULL without memory. */
struct node *node_generate(struct arena *arena, const char *bytes, size_t size,
			   const struct rules *rules);

/* Room for the image of one node. */
struct node_image {
	union {
		struct file_image file;
		struct memory_image target;
	};
	struct backed_image backed;
	char path[LOCATION_MAX];
};

/* A node's data is always a range of some image, which may be kept in `room`. */
struct range node_data(const struct node *node, struct node_image *room);

#define CONSOLE_NAME "dev/console"
#define REOWNED_WARNING " is set-ID, and now runs as the owner that was given in place of its own"

/*
 * Whether it is the empty file that docker export has for the console, which would take the place
 * of the kernel's device. Its folder is `length` bytes of `folder`, with or without a final slash.
 */
bool node_hides_console(const struct node *node, const char *folder, size_t length);

/* Refuses a regular file that the format cannot hold. */
int node_admit_file(struct node *node, struct error *err);

/* Whether both unpack to the same, whatever they are called and however they were found. */
bool node_is_alike(const struct node *a, const struct node *b);
/* Whether both give the same bytes, from the same place. */
bool node_equal(const struct node *a, const struct node *b);
/* A hash of all that decides a node's bytes, except for which container it is from. */
uint64_t node_digest(const struct node *node, uint64_t seed);

/* For a table of nodes that are NODE_LINKED: whether both are names of one file. */
bool node_is_same_file(const struct node *a, const struct node *b);
uint64_t node_hash_file(const struct node *node);

/* Tidies an entry's name in place. Returns NULL, or why the archive cannot have that name. */
const char *name_normalise(char *name);
