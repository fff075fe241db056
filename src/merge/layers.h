/*
 * Lays sources over each other so that the kernel unpacks what the user means. Directories and
 * lists are merged into segments of vcpio's own; base images, which cannot be rewritten, stand
 * between those. A model of the unpacked result finds where each name lands.
 */
#pragma once

#include "layout/parts.h"
#include "merge/rootfs.h"
#include "source/recipe.h"

typedef ARRAY(struct entry) entry_array;
typedef ARRAY(struct dentry *) dentry_array;

/* A segment of vcpio's own, which may be empty, and the base image that follows it, if any. */
struct round {
	entry_array entries;
	bool keeps_early;
	const struct initramfs *image;
	bool image_keeps_early;
	ARRAY(const struct cpio_member *) cuts; /* members to leave out of the image */
};

/* A name that leads through a symlink, to be placed once all of its layer's symlinks are. */
struct deferred {
	const char *parent;
	const struct node *node;
	unsigned line;
};

struct layers {
	struct plan *tree;
	const struct recipe *recipe;
	struct rootfs fs; /* set fs.from before adding anything */
	struct node implied;
	ARRAY(struct round) rounds;
	dentry_array early;
	bool has_late_early; /* an early name lies where the kernel would not look first */
	bool passed_packed;
	/*
	 * A copy of an early file cannot be cut out, being compressed or hard-linked. It would
	 * overwrite the one at the front, so later copies stay in their places too.
	 */
	bool keeps_early;
	ARRAY(struct deferred) deferred;
	unsigned choices;
};

void layers_init(struct layers *layers, struct plan *tree, const struct recipe *recipe);
void layers_cleanup(struct layers *layers);

/* Adds a node, which must last as long as the tree, below the folder named `parent`. */
int layers_add_node(struct layers *layers, const char *parent, const struct node *node,
		    struct error *err);
/* After the last node of a source. */
int layers_end_source(struct layers *layers, struct error *err);
int layers_add_image(struct layers *layers, const struct initramfs *image, struct error *err);
/* Gives the tree its parts. */
int layers_finish(struct layers *layers, struct error *err);

/* Between the files of this module. */

/* Ends the segment of what was added since the last image, and begins a round with it. */
int layers_seal(struct layers *layers, struct error *err);
/* The entries for these names and for the folders above them, sorted. Adds to `chosen`. */
int layers_entries_for(struct layers *layers, dentry_array *chosen, entry_array *entries,
		       struct error *err);
/* Appends the entry that makes the kernel unlink the name, whatever its type is. */
int layers_add_guard(struct layers *layers, struct dentry *dentry, mode_t type,
		     entry_array *entries, struct error *err);
void dentry_seal(struct dentry *dentry);
int layers_note_early(struct layers *layers, struct dentry *dentry, struct error *err);
int layers_conflict(const struct layers *layers, const char *name, const char *problem,
		    const struct dentry *other, struct error *err);
