/* Bytes waiting to be written. Those from files wait until their sources have been checked. */
#pragma once

#include "base/reads.h"
#include "copy/batch.h"
#include "copy/sink.h"

struct queued_run {
	uint64_t offset, end; /* in the destination */
};

/* Zeroed to begin with. */
struct write_queue {
	char *buffer;
	size_t used;
	ARRAY(struct queued_run) runs; /* one after the other in the buffer */
	ARRAY(struct read_request) reads;
	struct read_ring ring;
};

size_t write_queue_room(const struct write_queue *queue);
/* Adds `slice`, which must fit, for `offset`. A file's bytes come with write_queue_read(). */
int write_queue_add(struct write_queue *queue, uint64_t offset, const struct slice *slice,
		    const struct batch_item *item, struct error *err);
int write_queue_read(struct write_queue *queue, struct error *err);
/* Forgets all from this destination offset on, and all reads. */
void write_queue_rewind(struct write_queue *queue, uint64_t offset);
int write_queue_send(struct write_queue *queue, struct sink *sink, struct error *err);
void write_queue_cleanup(struct write_queue *queue);
