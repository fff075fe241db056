/*
 * A compressed archive, as chunks that it shares with the other generations and hosts of a mount.
 * It reads no source once it is made.
 */
#pragma once

#include <pthread.h>

#include "plan/chunks.h"

/* Keeps each chunk once, for as long as any archive has it. Safe from any thread. */
struct chunk_store {
	struct compression compression;
	struct spool_rule rule;
	const char *source; /* near which the spool is to be, or NULL */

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
	struct chunk_store *store;
	ARRAY(struct stored *) chunks;
};

/*
 * Compresses what the store lacks. The layout's plan must be held until the cleanup. After a
 * failure, the chunks that were finished stay in the store until then.
 */
int packed_make(struct packed *packed, struct chunk_store *store, const struct layout *layout,
		struct error *err);
void packed_cleanup(struct packed *packed);
