/*
 * Batched reads. What the page cache holds is read at once; the rest goes to the disk together
 * through io_uring, or one by one where that is forbidden or VCPIO_IO_URING=0.
 */
#pragma once

#include "base/scope.h"

struct read_request {
	int fd;
	void *buffer;
	size_t size;
	uint64_t offset;
	const void *owner; /* for the caller */
};

/* Zeroed to begin with. For one thread. */
struct read_ring {
	struct io_uring *uring; /* made on the first cache miss */
	char *landing;          /* what it reads into */
	bool unavailable;
};

/* Fills every buffer, using the requests up. On failure, *failed is the faulty one's owner. */
int reads_run(struct read_ring *ring, struct read_request *requests, size_t count,
	      const void **failed);
void read_ring_cleanup(struct read_ring *ring);
