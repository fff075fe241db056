/*
 * The snapshot that reflink/ leads to. It is made when someone asks, replaced by rename, and
 * removed with its folder once nobody has asked for a while. Safe from any thread.
 */
#pragma once

#include "live/live.h"
#include "publish/permissions.h"

/* The strings are borrowed. */
struct named_snapshot_options {
	const char *name;
	const char *place; /* canonical, or NULL to choose one */
	bool is_wanted;    /* say at once, not when first asked, if there can be no snapshot */
	bool admits_others;
	struct mode_rule mode;
	gid_t gid;
	warn_fn warn;
};

struct named_snapshot;

/* Makes nothing yet, but removes what killed mounts have left. Borrows `live`. */
int named_snapshot_new(struct live *live, const struct named_snapshot_options *options,
		       struct named_snapshot **result, struct error *err);
void named_snapshot_free(struct named_snapshot *named);
DEFINE_AUTO(named_snapshot, named_snapshot_free)

/*
 * Sets *folder to a new string: where a snapshot of `generation`, or of a later one, now has its
 * name. It is NULL if a snapshot could share nothing, which has been warned of.
 */
int named_snapshot_provide(struct named_snapshot *named, struct generation *generation,
			   const struct copy_options *options, char **folder, struct error *err);

/* Why the last caller got none, as a new string, or NULL. */
char *named_snapshot_obstacle(struct named_snapshot *named);
