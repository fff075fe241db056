/*
 * Between the files that plan segments. The planner keeps a model of what the kernel has unpacked
 * so far, and writes what that lacks of the tree.
 */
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

/* own.c: appends the entries for `choices` and the folders above them, in order. Reorders
 * `choices`. */
int planner_write(struct planner *planner, choice_array *choices);
/* Appends an entry that makes the kernel unlink a name of its model. */
int planner_guard(struct planner *planner, struct dentry *existing);
/* The same for a folder with a final slash, which would not replace that guard: appends the folder
 * itself, without the slash. */
int planner_guard_folder(struct planner *planner, struct dentry *existing,
			 const struct newc_header *folder);
/* Makes a part of the entries from `first` on. */
int planner_close_part(struct planner *planner, size_t first, bool stays_raw);

/* forward.c: guards go behind the entries from `first` on, which are made a part before the ranges.
 */
int planner_forward(struct planner *planner, unsigned layer, size_t first);

/* front.c: sets moves_early, and if so writes the first part. */
int planner_place_early(struct planner *planner);
/* Whether the kernel already has the last version of a folder or file of such a segment. */
bool planner_has_moved(const struct planner *planner, const struct initramfs *initramfs,
		       const struct cpio_member *member);
/* Whether a raw segment is there for its early files alone, as a microcode archive is. */
bool segment_is_for_early(const struct initramfs *initramfs, const struct indexed_segment *segment);

/* data.c: sums each file, unless `previous`, which may be NULL, or the common plan has its sum. */
int plan_sum_files(struct plan *plan, const struct plan *previous, struct error *err);
/* Makes entries take their data from twins. It comes last, since their nodes cannot be copied. */
int plan_find_twins(struct plan *plan, const struct recipe *recipe, struct error *err);

/* model.c: the kernel's next step for an entry, which apply then takes. 0 or -ENOMEM. */
struct modelled_entry {
	struct cpio_member member;
	struct unpack_step step;
	char name[NEWC_NAMESIZE_MAX];
};

void model_foresee(struct rootfs *kernel, const struct entry *entry,
		   struct modelled_entry *modelled);
int model_apply(struct rootfs *kernel, const struct entry *entry,
		const struct modelled_entry *modelled, struct dentry **made);

/* Whether it has the root of the tree, whose mtime alone is not worth an archive. */
bool model_has_root(const struct rootfs *kernel, const struct tree *tree);
