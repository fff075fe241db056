/* Building a plan, part by part. These return 0 or -ENOMEM. */
#pragma once

#include "layout/plan.h"

/* `parent` and `node` must last as long as the plan, and make a name that the kernel accepts. */
struct entry entry_of(const char *parent, const struct node *node);

/* Adds a part whose entries the plan has: groups their hard links, and numbers their inodes. */
int plan_add_entries(struct plan *plan, const struct part *part, const struct rules *rules);
/* Keeps the plan's newest_ctime and has_odd_entry up to date. */
void plan_note_node(struct plan *plan, const struct node *node);
/* A copy of `node` that belongs to the plan, or NULL. */
struct node *plan_keep_node(struct plan *plan, const struct node *node);
