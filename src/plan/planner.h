/* What the files that make a plan share. planner.c has the overview. */
#pragma once

#include "plan/build.h"
#include "tree/unpack.h"

struct planner {
	const struct tree *tree;
	const struct rules *rules;
	const struct plan_options *options;
	struct plan *plan;
	struct rootfs kernel;
	bool moves_early; /* early files are written at the front, and cut out of where they were */
	struct error *err;
};

/* A name that one of vcpio's own segments is to have. */
struct choice {
	struct binding binding;
	const struct node *node; /* to write, or NULL to write only the graft */
	bool with_graft;
};

typedef ARRAY(struct choice) choice_array;

/* Appends the entries for `choices` and the folders above them, in order. Reorders `choices`. */
int planner_write(struct planner *planner, choice_array *choices);
/* Appends an entry that makes the kernel unlink a name of its model. */
int planner_guard(struct planner *planner, struct dentry *existing);
/*
 * Clears the way for a member that is a folder with a final slash, which would not replace a guard:
 * appends the folder itself, without the slash.
 */
int planner_guard_folder(struct planner *planner, struct dentry *existing,
			 const struct newc_header *folder);
/* Makes a part of the entries from `first` on. */
int planner_close_part(struct planner *planner, size_t first, bool stays_raw);

/* Forwards a layer. The entries from `first` on, and its guards, become a part before it. */
int planner_forward(struct planner *planner, unsigned layer, size_t first);

/* Sets moves_early, and if so writes the first part. */
int planner_place_early(struct planner *planner);
/* Whether the kernel already has the last version of a member of a microcode archive. */
bool planner_has_moved(const struct planner *planner, const struct initramfs *initramfs,
		       const struct cpio_member *member);
/* Whether a raw segment is there for its early files alone, as a microcode archive is. */
bool segment_is_for_early(const struct initramfs *initramfs, const struct indexed_segment *segment);

/* Sums each file, unless `previous`, which may be NULL, or the common plan has its sum. */
int plan_sum_files(struct plan *plan, const struct plan *previous, struct error *err);
/* Makes entries take their data from twins. It comes last, since their nodes cannot be copied. */
int plan_find_twins(struct plan *plan, const struct recipe *recipe, struct error *err);

/* Makes a model of what the kernel has before the tree's plan: 0, or -ENOMEM after rootfs_init().
 */
int model_begin(struct rootfs *kernel, const struct tree *tree);

/* One of vcpio's own entries as the kernel sees it, and what the kernel would do with it. */
struct modelled_entry {
	struct cpio_member member;
	struct unpack_step step;
	char name[NEWC_NAMESIZE_MAX];
};

void model_foresee(struct rootfs *kernel, const struct entry *entry,
		   struct modelled_entry *modelled);
/* Takes the step that model_foresee() has worked out: 0 or -ENOMEM. */
int model_apply(struct rootfs *kernel, const struct entry *entry,
		const struct modelled_entry *modelled, struct dentry **made);

/* Whether the model has the root of the tree, whose mtime alone is not worth an archive. */
bool model_has_root(const struct rootfs *kernel, const struct tree *tree);
