#include "base/ahead.h"

#include <string.h>

#include "base/threads.h"

#define CHUNKS 16
#define CHUNK_SIZE (256 * KIB)

struct ahead {
	produce_fn produce;
	void *context;
	pthread_t thread;
	size_t taken; /* by the reader, of the chunk that is next */

	pthread_mutex_t lock; /* of the next four; a chunk is either side's as the counts say */
	pthread_cond_t changed;
	size_t produced, consumed;
	bool is_over; /* for either side */
	struct error err;
	struct {
		size_t size;
		char bytes[CHUNK_SIZE];
	} chunks[CHUNKS];
};

static bool wait_for_room(struct ahead *ahead)
{
	LOCKED(&ahead->lock);

	while (!ahead->is_over && ahead->produced - ahead->consumed == CHUNKS)
		pthread_cond_wait(&ahead->changed, &ahead->lock);
	return !ahead->is_over;
}

static bool wait_for_chunk(struct ahead *ahead)
{
	LOCKED(&ahead->lock);

	while (!ahead->is_over && ahead->produced == ahead->consumed)
		pthread_cond_wait(&ahead->changed, &ahead->lock);
	return ahead->produced > ahead->consumed;
}

/* `count` is one of the two, or NULL to end. */
static void announce(struct ahead *ahead, size_t *count)
{
	LOCKED(&ahead->lock);

	if (count)
		++*count;
	else
		ahead->is_over = true;
	pthread_cond_signal(&ahead->changed);
}

static void *run(void *context)
{
	struct ahead *ahead = context;

	while (wait_for_room(ahead)) {
		size_t index = ahead->produced % CHUNKS, *size = &ahead->chunks[index].size;
		int r;

		*size = CHUNK_SIZE;
		r = ahead->produce(ahead->context, ahead->chunks[index].bytes, size, &ahead->err);
		announce(ahead, r == 0 && *size > 0 ? &ahead->produced : NULL);
	}
	return NULL;
}

struct ahead *ahead_start(produce_fn produce, void *context)
{
	AUTO_FREE struct ahead *ahead = threads_available() > 1 ? calloc(1, sizeof(*ahead)) : NULL;

	if (!ahead)
		return NULL;
	ahead->produce = produce;
	ahead->context = context;
	pthread_mutex_init(&ahead->lock, NULL);
	pthread_cond_init(&ahead->changed, NULL);
	return thread_start(&ahead->thread, run, ahead) < 0 ? NULL : TAKE(ahead);
}

int ahead_read(struct ahead *ahead, char *room, size_t *size, struct error *err)
{
	size_t index = ahead->consumed % CHUNKS;

	if (!wait_for_chunk(ahead)) {
		*size = 0;
		return ahead->err.code
			       ? error_set(err, ahead->err.code, "%s", error_message(&ahead->err))
			       : 0;
	}
	*size = MIN(*size, ahead->chunks[index].size - ahead->taken);
	memcpy(room, ahead->chunks[index].bytes + ahead->taken, *size);
	ahead->taken += *size;
	if (ahead->taken == ahead->chunks[index].size) {
		ahead->taken = 0;
		announce(ahead, &ahead->consumed);
	}
	return 0;
}

void ahead_stop(struct ahead *ahead)
{
	if (!ahead)
		return;
	announce(ahead, NULL);
	pthread_join(ahead->thread, NULL);
	error_cleanup(&ahead->err);
	free(ahead);
}
