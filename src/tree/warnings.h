/* Warning of what an archive cannot keep: a few of each kind, and nothing twice. */
#pragma once

#include "tree/tree.h"

/* What was said of the tree before, by hash. A zeroed one has said nothing. */
struct warnings {
	struct table known; /* all that applied to it */
	struct table told;  /* those of them that have been spelled out */
	size_t dropped;     /* its remarks_dropped */
};

/* Says what is new in `tree`, and forgets what no longer applies. */
void warnings_update(struct warnings *warnings, const struct tree *tree, warn_fn warn);
void warnings_cleanup(struct warnings *warnings);

/* For a tree that has none before it. */
void tree_warn(const struct tree *tree, warn_fn warn);
