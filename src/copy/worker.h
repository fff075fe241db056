/* One thread of the copy engine: decides, for each piece of a batch, to share, write or skip it. */
#pragma once

#include "base/arena.h"
#include "base/reads.h"
#include "copy/copy.h"

#define BATCH_SIZE_MAX (32 * MIB)
#define BATCH_FILES_MAX 32

struct batch_item {
	struct slice slice; /* its strings belong to the batch */
	int fd;
};

/* A run of slices that one worker copies, with their files open together. */
struct batch {
	ARRAY(struct batch_item) items;
	uint64_t offset, end;
	size_t files_left;         /* while it is being filled */
	const struct user *opener; /* whose files are being opened */
	struct arena arena;
};

struct queued_run {
	uint64_t offset, end; /* in the destination */
};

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
	extent_array extents;

	/* The queue of bytes to write. Those from files wait until their sources are checked. */
	char *buffer;
	size_t queued;
	ARRAY(struct queued_run) runs; /* one after the other in the buffer */
	ARRAY(struct read_request) reads;
	struct read_ring ring;

	uint64_t position; /* in the image: all before it is shared or in the queue */
	uint64_t checked;  /* in the image: all before it came from sources that were unchanged */
	struct report report, unchecked;
	unsigned reasons; /* a bit for each that the current file has been counted under */
	bool keeps_holes, sink_failed;

	/* The last filesystem probed. */
	bool has_probed;
	uint64_t probed_dev;
	enum reason probed_reason;
};

/* Takes the slices from `offset` to `end`, or fewer: at most `files` of them may be in files. */
int worker_take_batch(struct worker *worker, const struct image *image, uint64_t offset,
		      uint64_t end, size_t files);
int worker_copy_batch(struct worker *worker);
/* Writes what is still in the queue. */
int worker_drain(struct worker *worker);
void worker_cleanup(struct worker *worker);
