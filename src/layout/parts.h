/* Building a plan, part by part. These return 0 or -ENOMEM. */
#pragma once

#include "layout/plan.h"

/* `parent` and `node` must last as long as the plan, and make a name that the kernel accepts. */
struct entry entry_of(const char *parent, const struct node *node);

/*
 * Makes a part of the entries from `first` on: moves early names to the front, groups hard
 * links, numbers the inodes and chooses the filler.
 */
int plan_close_part(struct plan *plan, enum part_kind kind, size_t first,
		    const struct rules *rules);

/* Adds a range of `file` as a part. */
int plan_add_range(struct plan *plan, enum part_kind kind, const struct node *file, uint64_t offset,
		   uint64_t size);

/* Adds `tail`, if that is given and nothing in the plan is compressed. */
int plan_add_tail(struct plan *plan, const struct node *tail);

/* Keeps the plan's newest_ctime and has_remarks up to date. */
void plan_note_node(struct plan *plan, const struct node *node);
/* A copy of `node` that belongs to the plan, or NULL. */
struct node *plan_keep_node(struct plan *plan, const struct node *node);
