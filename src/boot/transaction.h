/* Commits on one filesystem, each of which a boot loader can be made to see before the next. */
#pragma once

#include "publish/publish.h"

#define TRANSACTION_STEPS_MAX 6

struct transaction {
	const char *label; /* of the folder */
	int folder;        /* borrowed */
	bool syncs, freezes;
	warn_fn warn;

	struct publish *steps[TRANSACTION_STEPS_MAX]; /* borrowed; those that can be taken back */
	size_t count;
	bool is_final;   /* something has been done that no undoing may cross */
	bool is_flushed; /* nothing has been committed since the last flush */
};

/* Does nothing for NULL. */
int transaction_commit(struct transaction *transaction, struct publish *file, struct error *err);
/* Puts all commits so far where a boot loader, which replays no journal, finds them. */
int transaction_flush(struct transaction *transaction, struct error *err);
/* From now on, what has been committed stays. */
void transaction_keep(struct transaction *transaction);
/* Goes back the way it came, through states that were all fit to boot. False if it is stuck. */
bool transaction_undo(struct transaction *transaction);
