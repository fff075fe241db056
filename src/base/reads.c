#include "base/reads.h"

#include <liburing.h>
#include <string.h>
#include <sys/uio.h>

#include "base/io.h"
#include "base/threads.h"

#define RING_DEPTH 64

static void advance(struct read_request *request, ssize_t count)
{
	if (count <= 0)
		return;
	request->buffer = (char *)request->buffer + count;
	request->size -= count;
	request->offset += count;
}

static bool read_from_cache(struct read_request *request)
{
	struct iovec vector = { request->buffer, request->size };

	advance(request, preadv2(request->fd, &vector, 1, (off_t)request->offset, RWF_NOWAIT));
	return request->size == 0;
}

/*
 * liburing maps its rings with raw system calls, so ThreadSanitizer cannot see that an address
 * has passed from one thread's ring to another's. This lock shows it.
 */
static pthread_mutex_t ring_addresses = PTHREAD_MUTEX_INITIALIZER;

static int ring_map(struct io_uring *uring)
{
	LOCKED(&ring_addresses);

	return io_uring_queue_init(RING_DEPTH, uring, 0);
}

static void ring_unmap(struct io_uring *uring)
{
	LOCKED(&ring_addresses);

	io_uring_queue_exit(uring);
}

static bool ring_ready(struct read_ring *ring)
{
	const char *setting;

	if (ring->uring || ring->unavailable)
		return !ring->unavailable;
	setting = getenv("VCPIO_IO_URING");
	if (!setting || strcmp(setting, "0") != 0)
		ring->uring = malloc(sizeof(*ring->uring));
	if (ring->uring && ring_map(ring->uring) < 0)
		free(TAKE(ring->uring));
	ring->unavailable = !ring->uring;
	return !ring->unavailable;
}

/* The kernel owns the buffers until it has completed each read, so there is no giving up. */
static void ring_reap(struct io_uring *uring, int count)
{
	while (count > 0) {
		struct io_uring_cqe *completion;

		if (io_uring_wait_cqe(uring, &completion) < 0)
			continue;
		advance(io_uring_cqe_get_data(completion), completion->res);
		io_uring_cqe_seen(uring, completion);
		count--;
	}
}

/* Failures and short reads are left in the requests, for the plain call to finish or explain. */
static void ring_read(struct read_ring *ring, struct read_request *requests, int count)
{
	int submitted;

	for (struct read_request *request = requests; request < requests + count; request++) {
		struct io_uring_sqe *entry = io_uring_get_sqe(ring->uring);

		io_uring_prep_read(entry, request->fd, request->buffer, request->size,
				   request->offset);
		io_uring_sqe_set_data(entry, request);
	}
	submitted = io_uring_submit(ring->uring);
	ring_reap(ring->uring, submitted);
	if (submitted != count) {
		read_ring_cleanup(ring);
		ring->unavailable = true;
	}
}

int reads_run(struct read_ring *ring, struct read_request *requests, size_t count,
	      const void **failed)
{
	size_t missed = 0;

	for (size_t i = 0; i < count; i++)
		if (ring->unavailable || !read_from_cache(&requests[i]))
			requests[missed++] = requests[i];
	for (size_t i = 0; i + 1 < missed && ring_ready(ring); i += RING_DEPTH)
		ring_read(ring, requests + i, (int)MIN(missed - i, RING_DEPTH));
	for (const struct read_request *request = requests; missed > 0; request++, missed--) {
		int r = io_read_at(request->fd, request->buffer, request->size, request->offset);

		if (r < 0) {
			*failed = request->owner;
			return r;
		}
	}
	return 0;
}

void read_ring_cleanup(struct read_ring *ring)
{
	if (ring->uring)
		ring_unmap(ring->uring);
	free(TAKE(ring->uring));
}
