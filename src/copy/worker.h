/* Bytes waiting to be written. Those from files wait until their sources have been checked. */
#pragma once

#include "base/reads.h"
#include "copy/batch.h"
#include "copy/copy.h"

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

/* One thread of the copy engine: decides, for each piece of a batch, to share, write or skip it. */

struct copy_job {
	struct sink *sink;
	const struct copy_options *options;
	uint64_t offset; /* in the image, of what goes to sink->start */
};

static inline uint64_t job_destination(const struct copy_job *job, uint64_t offset)
{
	return job->sink->start + (offset - job->offset);
}

/* All but the first two members begin zeroed. */
struct worker {
	const struct copy_job *job;
	struct error *err;
	struct batch batch;
	struct write_queue queue;
	extent_array extents;

	uint64_t position; /* in the image: all before it is shared or in the queue */
	uint64_t checked;  /* and all before this came from sources that were still unchanged */
	struct report report, unchecked;
	unsigned reasons; /* a bit for each that the current file has been counted under */
	bool keeps_holes, sink_failed;

	/* The last filesystem probed. */
	bool has_probed;
	uint64_t probed_dev;
	enum reason probed_reason;
};

int worker_copy_batch(struct worker *worker);
int worker_drain(struct worker *worker);
void worker_cleanup(struct worker *worker);
