/*
 * A compressed archive, as chunks that it shares with the other generations and hosts of a mount.
 * It reads no source once it is made.
 */
#pragma once

#include <pthread.h>

#include "mount/live/snapshot.h"
#include "plan/chunks.h"

/* Keeps each chunk once, for as long as any archive has it. Safe from any thread. */
struct chunk_store {
	struct compression compression;
	struct pin_rules rules; /* for where the spool is to be */

	pthread_mutex_t lock; /* of the rest */
	struct spool *spool;  /* NULL until a chunk needs it; it has holes where chunks were */
	uint64_t end;         /* of all that has been handed out in it */
	struct table chunks;  /* by their digests */
};

/* After all archives have gone. */
void chunk_store_cleanup(struct chunk_store *store);

/* Starts zeroed, and must not be moved. */
struct packed {
	struct joined_image joined;
	struct memory_image between; /* all that lies between the chunks */
	byte_array bytes_between;
	struct chunk_store *store;
	ARRAY(struct stored *) chunks; /* in their order, and then the aliases that led to them */
};

/*
 * Compresses what the store lacks. The layout's plan must be held until the cleanup. After a
 * failure, the chunks that were finished stay in the store until then.
 */
int packed_make(struct packed *packed, struct chunk_store *store, const struct layout *layout,
		struct error *err);
void packed_cleanup(struct packed *packed);
