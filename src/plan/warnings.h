/* Warning of what an archive cannot keep: a few of each kind, and nothing twice. */
#pragma once

#include "plan/plan.h"

/* What was said of the plan before, by hash. A zeroed one has said nothing. */
struct warnings {
	struct table known; /* all that applied to it */
	struct table told;  /* those of them that have been spelled out */
	size_t dropped;     /* how many of its remarks were only counted */
};

/* Says what is new in `plan` and not true of its common plan. Forgets what no longer applies. */
void warnings_update(struct warnings *warnings, const struct plan *plan, struct diagnostics *sink);
void warnings_cleanup(struct warnings *warnings);

/* Gives the warnings of a plan that has none before it. */
void plan_warn(const struct plan *plan, struct diagnostics *sink);

/* Gives the warnings of a tree that is not going to be planned. */
void tree_warn(struct tree *tree, struct diagnostics *sink);
/* Every warning, however many there are of a kind. */
void plan_warn_fully(const struct plan *plan, struct diagnostics *sink);
