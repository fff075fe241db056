/*
 * A new file on its way to a name. Whatever fails, and wherever the power is cut, the name leads
 * to the whole old file or the whole new one. Only the main thread publishes.
 */
#pragma once

#include "save/target.h"
#include "save/temporary.h"

enum placing {
	PLACED_NOT,
	PLACED_NEW,
	PLACED_BY_EXCHANGE, /* the old file has the temporary name, and can be put back */
	PLACED_FOR_GOOD,
};

struct publish {
	const struct target
		*target; /* borrowed; until the commit, any other in its folder will do */
	int folder;
	int fd;        /* the new file, to be filled */
	int displaced; /* the old one, once it has lost its name */
	bool syncs;
	bool can_link; /* it was made without a name, and can be given several */
	enum placing placing;
	struct temporary temporary;
};

/* Opens the folder, but changes nothing in it. */
int publish_new(const struct target *target, bool syncs, struct publish **result,
		struct error *err);
/* Makes the new file, with mode 0600. */
int publish_create(struct publish *publish, struct error *err);
/* Instead of that: takes the finished file of `other`, which can_link, for a second name. */
int publish_adopt(struct publish *publish, const struct publish *other, struct error *err);
/* Makes what was written last. */
int publish_finish(struct publish *publish, struct error *err);

/* After a failure, `placing` tells whether the name has been replaced all the same. */
int publish_commit(struct publish *publish, struct error *err);
/* Undoes the commit, if there was one. Returns false if it cannot. */
bool publish_take_back(struct publish *publish);
/* Discards whichever of the two files does not have the name. */
void publish_free(struct publish *publish);
DEFINE_AUTO(publish, publish_free)
