#include "mount/idle.h"

#include <malloc.h>

#include "base/threads.h"
#include "mount/archive.h"

#define ROUND_TIME SECOND
/* A client that asks for the size and then for the bytes should cause one build. */
#define IDLE_TIME (10 * SECOND)
/* When a whole fleet boots, each archive is fetched once, and their pages add up. */
#define CROWD 64
#define ENTRIES_LIKE_A_HOST 4000 /* a larger archive counts as several */
#define IDLE_TIME_IN_A_CROWD SECOND

/* Without memory, the next use tries again. */
static bool add_to_list(struct idle *idle, struct host *host)
{
	LOCKED(&idle->lock);

	if (idle->in_use.count == 0)
		pthread_cond_signal(&idle->changed);
	return array_push(&idle->in_use, host) == 0;
}

static void weigh(struct idle *idle, struct host *host)
{
	size_t weight =
		host->is_in_use ? 1 + MIN(host->entries / ENTRIES_LIKE_A_HOST, CROWD - 1) : 0;

	atomic_fetch_add(&idle->weight, weight - host->weight);
	host->weight = weight;
}

void idle_note_use(struct idle *idle, struct host *host)
{
	LOCKED(&host->lock);

	host->last_use = clock_now(CLOCK_MONOTONIC);
	host->is_in_use = host->is_in_use || add_to_list(idle, host);
	weigh(idle, host);
}

static bool is_crowded(const struct idle *idle)
{
	return atomic_load(&idle->weight) > CROWD;
}

/* What a request builds meanwhile is noted later. The caller holds the host's lock. */
static void drop(struct server *server, struct host *host)
{
	archive_drop_all(server, host);
	live_rest(host->live);
}

/* Among hundreds of busy threads, the one that makes the rounds would fall ever further behind. */
void idle_note_close(struct server *server, struct host *host)
{
	LOCKED(&host->lock);

	if (host->number > 0 && host->opens == 0 && host->awaited == 0 && is_crowded(&server->idle))
		drop(server, host);
}

/* Returns whether it has dropped the archive. */
static bool tend(struct server *server, struct host *host, int64_t idle_time)
{
	int64_t now = clock_now(CLOCK_MONOTONIC);
	bool has_snapshot = host->snapshot && named_snapshot_expire(host->snapshot);
	LOCKED(&host->lock);
	bool is_idle = host->opens == 0 && now - host->last_use >= idle_time;

	if (is_idle && host->number > 0)
		drop(server, host);
	host->is_in_use = (has_snapshot || !is_idle) && add_to_list(&server->idle, host);
	weigh(&server->idle, host);
	return is_idle && host->number > 0;
}

/* Takes the list. Returns false when the mount ends. */
static bool wait_for_round(struct idle *idle, host_array *hosts)
{
	struct timespec until;
	LOCKED(&idle->lock);

	while (!idle->is_ending && idle->in_use.count == 0)
		pthread_cond_wait(&idle->changed, &idle->lock);
	until = clock_timespec(clock_now(CLOCK_MONOTONIC) + ROUND_TIME);
	while (!idle->is_ending &&
	       pthread_cond_clockwait(&idle->changed, &idle->lock, CLOCK_MONOTONIC, &until) == 0)
		continue;
	*hosts = idle->in_use;
	idle->in_use = (host_array){ 0 };
	return !idle->is_ending;
}

static void *make_rounds(void *context)
{
	struct server *server = context;

	for (;;) {
		AUTO(array) host_array hosts = { 0 };
		bool has_dropped = false;
		int64_t idle_time;

		if (!wait_for_round(&server->idle, &hosts))
			return NULL;
		idle_time = is_crowded(&server->idle) ? IDLE_TIME_IN_A_CROWD : IDLE_TIME;
		array_each(host, &hosts)
			has_dropped |= tend(server, *host, idle_time);
		if (has_dropped)
			malloc_trim(0);
	}
}

int idle_start(struct server *server, struct error *err)
{
	int r = thread_start(&server->idle.thread, make_rounds, server);

	server->idle.has_thread = r == 0;
	return r < 0 ? error_cause(err, r, "cannot start a thread") : 0;
}

static void announce_end(struct idle *idle)
{
	LOCKED(&idle->lock);

	idle->is_ending = true;
	pthread_cond_signal(&idle->changed);
}

void idle_stop(struct idle *idle)
{
	announce_end(idle);
	if (idle->has_thread)
		pthread_join(idle->thread, NULL);
	free(idle->in_use.items);
}
