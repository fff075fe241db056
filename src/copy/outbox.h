/* Bytes waiting to be written. Those from files wait until their sources have been checked. */
#pragma once

#include "base/reads.h"
#include "copy/batch.h"
#include "copy/sink.h"

struct outbox_run {
	uint64_t offset, end; /* in the destination */
};

/* Zeroed to begin with. */
struct outbox {
	char *buffer;
	size_t used;
	ARRAY(struct outbox_run) runs; /* one after the other in the buffer */
	ARRAY(struct read_request) reads;
	struct read_ring ring;
};

size_t outbox_room(const struct outbox *outbox);
/* Adds `slice`, which must fit, for `offset`. A file's bytes come with outbox_read(). */
int outbox_add(struct outbox *outbox, uint64_t offset, const struct slice *slice,
	       const struct batch_item *item, struct error *err);
int outbox_read(struct outbox *outbox, struct error *err);
/* Forgets all from this destination offset on, and all reads. */
void outbox_rewind(struct outbox *outbox, uint64_t offset);
int outbox_send(struct outbox *outbox, struct sink *sink, struct error *err);
void outbox_cleanup(struct outbox *outbox);
