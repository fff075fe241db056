/*
 * The hosts of a mount, and how long each keeps its generations: for as long as the kernel knows
 * their nodes or, under --each, until the host has been idle for a while.
 */
#include <malloc.h>

#include "base/threads.h"
#include "mount/server.h"

#define ROUND_TIME SECOND
/* A client that asks for the size and then for the bytes should cause one build. */
#define IDLE_TIME (10 * SECOND)
/* When a whole fleet boots, each archive is fetched once, and their pages add up. */
#define CROWD 64
#define ENTRIES_LIKE_A_HOST 4000 /* a larger archive counts as several */
#define IDLE_TIME_IN_A_CROWD SECOND

struct known_archive {
	struct generation *generation; /* NULL once it is dropped */
	uint64_t lookups, opens;
};

static void host_free(struct host *host)
{
	if (!host)
		return;
	named_snapshot_free(host->snapshot);
	table_each(slot, &host->archives) {
		generation_release(((struct known_archive *)slot->item)->generation);
		free(slot->item);
	}
	table_cleanup(&host->archives);
	live_free(host->live);
	error_cleanup(&host->last_failure);
	diagnostics_cleanup(&host->findings);
	free(host->child.path);
	free(host);
}
DEFINE_AUTO(host, host_free)

int host_add(struct server *server, const char *name, struct error *err)
{
	const struct live_options *options = &server->options->live;
	struct hosts *hosts = &server->hosts;
	AUTO(host) struct host *host = malloc(sizeof(*host));

	if (!host)
		return error_memory(err);
	*host = (struct host){ .number = hosts->all.count, .lock = PTHREAD_MUTEX_INITIALIZER };
	if (name) {
		host->child.label = host->child.path = path_join(options->each, name);
		if (host->child.path)
			host->live =
				live_new_over(options, hosts->all.items[0]->live, &host->child);
		if (!host->live)
			return error_memory(err);
	} else if (options->recipe->sources.count + options->recipe->rules->wants.count > 0) {
		int r = live_new(options, &host->live, err);

		if (r < 0)
			return r;
	}
	if (host->live && mount_name_allows_reflink(server->options->name) &&
	    !(host->snapshot = named_snapshot_new(host->live, &server->snapshot_options)))
		return error_memory(err);
	if (array_push(&hosts->all, host) < 0)
		return error_memory(err);
	host = NULL;
	return 0;
}

static bool has_name(const void *host, const void *name)
{
	return strcmp(path_name(((const struct host *)host)->child.path), name) == 0;
}

int host_find_or_add(struct server *server, const char *name, struct host **result)
{
	struct hosts *hosts = &server->hosts;
	AUTO(error) struct error err = { 0 };
	LOCKED(&hosts->lock);

	*result = table_find(&hosts->by_name, hash_string(name, 0), has_name, name);
	if (*result)
		return 0;
	if (hosts->all.count > HOSTS_MAX) {
		if (!hosts->has_told_of_limit)
			diagnose_warning(server->options->live.diagnostics, "too-many-hosts", "",
					 "this mount has served %d names, and takes no "
					 "new ones; mount it again",
					 HOSTS_MAX);
		hosts->has_told_of_limit = true;
		return -ENFILE;
	}
	if (host_add(server, name, &err) < 0)
		return -ENOMEM;
	*result = *array_last(&hosts->all);
	return table_add(&hosts->by_name, hash_string(name, 0), *result);
}

struct host *host_of(struct server *server, fuse_ino_t id)
{
	LOCKED(&server->hosts.lock);

	return server->hosts.all.items[id / HOST_STRIDE];
}

/* Returns false without memory, and the next use of the host then tries again. */
static bool add_to_list(struct idle *idle, struct host *host)
{
	LOCKED(&idle->lock);

	if (idle->in_use.count == 0)
		pthread_cond_signal(&idle->changed);
	return array_push(&idle->in_use, host) == 0;
}

static void weigh(struct idle *idle, struct host *host)
{
	size_t weight = host->is_in_use && host->number > 0
				? 1 + MIN(host->entries / ENTRIES_LIKE_A_HOST, CROWD - 1)
				: 0;

	atomic_fetch_add(&idle->weight, weight - host->weight);
	host->weight = weight;
}

void host_note_use(struct server *server, struct host *host)
{
	LOCKED(&host->lock);

	host->last_use = clock_now(CLOCK_MONOTONIC);
	host->is_in_use = host->is_in_use || add_to_list(&server->idle, host);
	weigh(&server->idle, host);
}

static int remember(struct host *host, fuse_ino_t id, struct generation *generation)
{
	struct known_archive *known;
	LOCKED(&host->lock);

	known = table_find(&host->archives, id, NULL, NULL);
	/* When the kernel finds that a name has a new node, it asks once more. */
	host->awaited += known || host->archives.count == 0;
	host->entries = generation->layout->image.entries;
	if (!known) {
		known = calloc(1, sizeof(*known));
		if (!known || table_add(&host->archives, id, known) < 0) {
			free(known);
			return -ENOMEM;
		}
	}
	if (!known->generation)
		known->generation = generation_hold(generation);
	known->lookups++;
	return 0;
}

enum dropping {
	DROP_ALL,
	DROP_RETIRED,
	DROP_IN_A_REQUEST, /* the retired ones, but not their pages, since the kernel is waiting */
};

/*
 * Lets go of the generations that no file has open, and of their cached pages. The caller holds the
 * host's lock. No page is locked, so the kernel waits for no request; it could if it were told to
 * forget the name instead, which takes the lock of the folder.
 */
static void drop_nodes(struct server *server, struct host *host, enum dropping which)
{
	table_each(slot, &host->archives) {
		struct known_archive *known = slot->item;

		if (!known->generation || known->opens > 0 ||
		    (which != DROP_ALL && !known->generation->is_retired))
			continue;
		if (which != DROP_IN_A_REQUEST)
			fuse_lowlevel_notify_inval_inode(server->session, slot->hash, 0, 0);
		generation_release(TAKE(known->generation));
	}
}

/* The disk may have room for the next compressed archive only once the last has gone. */
static void make_room(struct server *server, struct host *host)
{
	if (host->live)
		live_make_room(host->live);
	LOCKED(&host->lock);
	drop_nodes(server, host, DROP_IN_A_REQUEST);
}

int host_enter(struct server *server, fuse_ino_t *id)
{
	AUTO(generation) struct generation *generation = NULL;
	struct host *host = host_of(server, *id), *common = host_of(server, FUSE_ROOT_ID);
	int r = live_current(host->live, &generation);

	if (r == -ENOSPC || r == -EDQUOT) {
		make_room(server, host);
		make_room(server, common);
		r = live_current(host->live, &generation);
	}
	if (r == 0 && kind_of(*id) == KIND_COMMON_HALF && generation_shared_half(generation)) {
		*id = host_node_id(common, KIND_ARCHIVE, generation->common);
		r = remember(common, *id, generation->common);
	} else if (r == 0) {
		*id = host_node_id(host, kind_of(*id), generation);
		r = remember(host, *id, generation);
	}
	host_note_use(server, host);
	/* That may have retired a common generation. */
	if (host != common)
		host_note_use(server, common);
	return r < 0 ? -EIO : 0;
}

void host_forget(struct server *server, fuse_ino_t id, uint64_t count)
{
	struct host *host = host_of(server, id);
	struct generation *forgotten = NULL;
	struct known_archive *known;

	pthread_mutex_lock(&host->lock);
	known = table_find(&host->archives, id, NULL, NULL);
	if (known && (known->lookups -= MIN(count, known->lookups)) == 0) {
		forgotten = known->generation;
		table_remove(&host->archives, id, known);
		free(known);
	}
	pthread_mutex_unlock(&host->lock);
	generation_release(forgotten);
}

/* Counts a use of the node, unless it was dropped and there is no `rebuilt` generation for it. */
static struct generation *count_open(struct host *host, fuse_ino_t id, struct generation *rebuilt)
{
	struct known_archive *known;
	LOCKED(&host->lock);

	known = table_find(&host->archives, id, NULL, NULL);
	if (known && !known->generation && rebuilt)
		known->generation = generation_hold(rebuilt);
	if (!known || !known->generation)
		return NULL;
	host->opens++;
	known->opens++;
	return known->generation;
}

/* A node that was dropped comes back if the archive is still the same. */
struct generation *host_begin_use(struct server *server, struct host *host, fuse_ino_t id)
{
	AUTO(generation) struct generation *current = NULL;
	struct generation *generation = count_open(host, id, NULL);

	if (generation)
		return generation;
	if (live_current(host->live, &current) == 0 &&
	    host_node_id(host, kind_of(id), current) == id)
		generation = count_open(host, id, current);
	host_note_use(server, host);
	return generation;
}

void host_end_use(struct server *server, struct host *host, fuse_ino_t id)
{
	host_note_use(server, host);
	LOCKED(&host->lock);
	/* The kernel may forget a node as soon as it has the answer to an open that was
	 * interrupted. */
	struct known_archive *known = table_find(&host->archives, id, NULL, NULL);

	host->opens--;
	if (known)
		known->opens--;
}

struct generation *host_generation(struct host *host, fuse_ino_t id)
{
	LOCKED(&host->lock);
	const struct known_archive *known = table_find(&host->archives, id, NULL, NULL);

	return known->generation;
}

void host_note_open(struct host *host)
{
	LOCKED(&host->lock);

	host->awaited -= host->awaited > 0;
}

static bool is_crowded(const struct idle *idle)
{
	return atomic_load(&idle->weight) > CROWD;
}

/* The caller holds the host's lock, and no file is open. What a request builds meanwhile is noted
 * later. */
static void drop(struct server *server, struct host *host)
{
	drop_nodes(server, host, DROP_ALL);
	host->awaited = host->checked = 0;
	diagnostics_cleanup(&host->findings);
	host->findings = (struct diagnostics){ 0 };
	live_rest(host->live);
}

/*
 * In a crowd this drops the host at once: among hundreds of busy threads, the idle thread would
 * fall ever further behind.
 */
void host_note_close(struct server *server, struct host *host)
{
	LOCKED(&host->lock);

	if (host->number > 0 && host->opens == 0 && host->awaited == 0 && is_crowded(&server->idle))
		drop(server, host);
}

/* Frees what the host has left unused. Returns whether it has dropped the archive. */
static bool tend(struct server *server, struct host *host, int64_t idle_time)
{
	int64_t now = clock_now(CLOCK_MONOTONIC);
	bool has_snapshot = host->snapshot && named_snapshot_expire(host->snapshot);
	LOCKED(&host->lock);
	bool is_idle = host->opens == 0 && now - host->last_use >= idle_time;

	/* With several names for a generation, the kernel keeps each until it is looked up again.
	 */
	if (is_idle && host->number > 0)
		drop(server, host);
	else if (server->options->live.each)
		drop_nodes(server, host, DROP_RETIRED);
	host->is_in_use = (has_snapshot || !is_idle) && add_to_list(&server->idle, host);
	weigh(&server->idle, host);
	return is_idle && host->number > 0;
}

/* Waits for the next round, and takes the list of hosts in use. False when the mount ends. */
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

int hosts_start_idle_thread(struct server *server, struct error *err)
{
	int r = thread_start(&server->idle.thread, make_rounds, server);

	server->idle.has_thread = r == 0;
	return r < 0 ? error_cause(err, r, "cannot start a thread") : 0;
}

void hosts_stop(struct server *server)
{
	struct idle *idle = &server->idle;

	pthread_mutex_lock(&idle->lock);
	idle->is_ending = true;
	pthread_cond_signal(&idle->changed);
	pthread_mutex_unlock(&idle->lock);
	if (idle->has_thread)
		pthread_join(idle->thread, NULL);
	free(idle->in_use.items);
	array_each(host, &server->hosts.all)
		named_snapshot_free(TAKE((*host)->snapshot));
}

/* Host 0 goes last, since the others borrow from it. */
void hosts_cleanup(struct hosts *hosts)
{
	while (hosts->all.count > 0)
		host_free(hosts->all.items[--hosts->all.count]);
	free(hosts->all.items);
	table_cleanup(&hosts->by_name);
}

int host_note_failure(const struct server *server, struct host *host,
		      const struct generation *generation, struct error *err)
{
	int code = err->code;
	LOCKED(&host->lock);

	if (code == -ECHANGED)
		live_distrust(host->live, generation);
	if (code != -EINTR && strcmp(error_message(err), error_message(&host->last_failure)) != 0)
		diagnose_warning(server->options->live.diagnostics, "read-failed", "", "%s",
				 error_message(err));
	error_cleanup(&host->last_failure);
	error_keep_first(&host->last_failure, err);
	/* Any other errno of a source would be taken to be about the archive. */
	return code == -ENOSPC || code == -EDQUOT || code == -EFBIG || code == -EINTR ? code : -EIO;
}
