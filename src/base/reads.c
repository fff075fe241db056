#include "base/reads.h"

#include <liburing.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "base/io.h"
#include "base/threads.h"

#define RING_DEPTH 64
/*
 * The kernel owns a buffer until it reports the read complete, and closing the ring does not wait
 * for that. So a ring reads into memory of its own, which can be abandoned with it.
 */
#define LANDING_SIZE MIB

/* One read in the ring. */
struct flight {
	struct read_request *request;
	char *landing;
};

/* Once set, no more rings are made, so that what is abandoned stays little. */
static atomic_bool has_abandoned_ring;

static void advance(struct read_request *request, ssize_t count)
{
	if (count <= 0)
		return;
	request->buffer = (char *)request->buffer + count;
	request->size -= count;
	request->offset += count;
}

/*
 * liburing maps its rings with raw system calls, so ThreadSanitizer cannot see that an address
 * has passed from one thread's ring to another's. This lock shows it.
 */
static pthread_mutex_t ring_addresses = PTHREAD_MUTEX_INITIALIZER;

static bool ring_ready(struct read_ring *ring)
{
	const char *setting;
	void *landing;

	if (ring->uring || ring->unavailable)
		return !ring->unavailable;
	setting = getenv("VCPIO_IO_URING");
	ring->unavailable = true;
	if (has_abandoned_ring || (setting && strcmp(setting, "0") == 0))
		return false;
	LOCKED(&ring_addresses);
	ring->uring = malloc(sizeof(*ring->uring));
	if (!ring->uring || io_uring_queue_init(RING_DEPTH, ring->uring, 0) < 0) {
		free(TAKE(ring->uring));
		return false;
	}
	landing = mmap(NULL, LANDING_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		       0);
	ring->unavailable = landing == MAP_FAILED;
	ring->landing = ring->unavailable ? NULL : landing;
	return !ring->unavailable;
}

/* On failure some reads are still the kernel's. */
static int ring_reap(struct io_uring *uring, int count)
{
	for (; count > 0; count--) {
		struct io_uring_cqe *completion;
		const struct flight *flight;
		int r;

		do
			r = io_uring_wait_cqe(uring, &completion);
		while (r == -EINTR);
		if (r < 0)
			return r;
		flight = io_uring_cqe_get_data(completion);
		memcpy(flight->request->buffer, flight->landing, MAX(completion->res, 0));
		advance(flight->request, completion->res);
		io_uring_cqe_seen(uring, completion);
	}
	return 0;
}

/* Failures and short reads are left in the requests, for the plain call to finish or explain. */
static void ring_read(struct read_ring *ring, struct read_request *requests, int count)
{
	struct flight flights[RING_DEPTH];
	size_t used = 0;
	int submitted;

	for (int i = 0; i < count; i++) {
		struct io_uring_sqe *entry = io_uring_get_sqe(ring->uring);
		size_t size = MIN(requests[i].size, LANDING_SIZE - used);

		flights[i] =
			(struct flight){ .request = &requests[i], .landing = ring->landing + used };
		io_uring_prep_read(entry, requests[i].fd, flights[i].landing, size,
				   requests[i].offset);
		io_uring_sqe_set_data(entry, &flights[i]);
		used += size;
	}
	submitted = io_uring_submit(ring->uring);
	if (ring_reap(ring->uring, submitted) < 0) {
		has_abandoned_ring = true;
		ring->landing = NULL; /* stays mapped, so that its address is never used again */
	}
	if (submitted != count || !ring->landing) {
		read_ring_cleanup(ring);
		ring->unavailable = true;
	}
}

int reads_run(struct read_ring *ring, struct read_request *requests, size_t count,
	      const void **failed)
{
	size_t missed = 0;

	for (struct read_request *request = requests; count > 0; request++, count--) {
		struct iovec vector = { .iov_base = request->buffer, .iov_len = request->size };

		if (!ring->unavailable)
			advance(request, preadv2(request->fd, &vector, 1, (off_t)request->offset,
						 RWF_NOWAIT));
		if (request->size > 0)
			requests[missed++] = *request;
	}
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
	if (ring->uring) {
		LOCKED(&ring_addresses);

		io_uring_queue_exit(ring->uring);
	}
	if (ring->landing)
		munmap(TAKE(ring->landing), LANDING_SIZE);
	free(TAKE(ring->uring));
}
