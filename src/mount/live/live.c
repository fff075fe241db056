/*
 * How a mount stays current. The kernel never caches the archive's name, so each open or stat is a
 * lookup, and each lookup refreshes. No thread has to follow the sources: inotify has queued a
 * change before the call that made it returns. Take `vcpio mount tree mnt`, at generation 1:
 *
 *   what happens             what the next lookup does                             it answers with
 *   nothing                  finds no event, and compares the stamps of any lists  generation 1
 *                            and images
 *   echo x >>tree/etc/motd   reloads tree/etc, shares the listings of the other    generation 2
 *                            folders with the last load, and plans again
 *   : >>tree/etc/motd        reloads tree/etc, and arrives at an equal plan        generation 2
 *   mv tree gone             fails to load, warns once, and will try again         EIO
 *
 * 1. The watch says whether anything may have changed (watch.c). With --refresh=scan, or once the
 *    watch has given up for want of watches, every lookup loads everything.
 * 2. The watch reviews each load, and asks for a full one if a change may have escaped it, such as
 *    a write through a hard link under --refresh=folders.
 * 3. Only a plan that differs begins a generation, which has a later mtime and a FUSE node of its
 *    own. So an unchanged archive keeps its page cache, and an open file keeps its generation.
 *
 * A change that raised no event shows when a read checks the file's stamp. That read fails and
 * distrusts the generation, and the next lookup loads everything.
 *
 * Under --each, every host has a `live` that lays its child, the "last" source, over the plan of
 * one common `live`, and its own half of the archive behind that one's generation. Only the common
 * one watches; the child is scanned at each lookup.
 *
 * With --compress, a generation is compressed before the lookup is answered, since that tells the
 * size.
 */
#include "mount/live/live.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/threads.h"
#include "mount/live/watch.h"
#include "plan/build.h"
#include "plan/warnings.h"

/* Callers who wait for a last source that hangs would use up the threads that serve the others. */
#define PATIENCE_SECONDS 5
#define PATIENCE_STEP (100 * MILLISECOND)
/* Too short for a reader of the whole tree to fill the queue of events. */
#define TENDING_MILLISECONDS 10
#define STAY_WHOLE_TIME (5 * SECOND)
#define STUCK_TEXT "%s: has been loading for more than %d seconds"

struct live {
	struct live_options options;
	struct live *common;
	const struct source *last;
	atomic_uint_fast64_t refreshes_begun;
	atomic_uint_fast64_t distrusted;   /* the number of a generation, or 0 */
	atomic_int_fast64_t loading_since; /* when the reading of `last` began, or 0 */
	atomic_int_fast64_t whole_until;
	atomic_bool has_told_of_being_stuck;
	struct {
		pthread_t thread;
		bool exists;
		int queue, stop;
	} tender;

	pthread_mutex_t lock; /* of the rest */
	struct watch *watch;
	struct plan *latest;        /* may be newer than the generation's, yet equal to it */
	struct generation *current; /* NULL, like `latest`, while it rests */
	uint64_t number, entries, size, digest; /* of the last generation, kept while it rests */
	time_t mtime;
	bool was_whole; /* the last generation of this host shared no common half */
	struct warnings warnings;
	struct error error;
	uint64_t scans;
	int64_t settled;
};

/*
 * Whoever reads the archive or the sources opens every file, and each open is an event. This thread
 * deals with those as they come, so that the next lookup neither has to nor finds the queue full.
 */
static void *tend_watch(void *context)
{
	struct live *live = context;
	struct pollfd fds[] = { { .fd = live->tender.stop, .events = POLLIN },
				{ .fd = live->tender.queue, .events = POLLIN } };

	while (poll(fds, COUNT_OF(fds), -1) > 0 && poll(fds, 1, TENDING_MILLISECONDS) == 0) {
		LOCKED(&live->lock);

		if (!live->watch)
			break;
		watch_tend(live->watch, live->latest->tree->stack);
	}
	fd_cleanup(&live->tender.queue);
	return NULL;
}

/* The mount is as right without the thread, so a failure is let pass. */
static void start_tending(struct live *live)
{
	live->tender.queue = watch_open_bell(live->watch);
	live->tender.stop = eventfd(0, EFD_CLOEXEC);
	live->tender.exists = live->tender.queue >= 0 && live->tender.stop >= 0 &&
			      thread_start(&live->tender.thread, tend_watch, live) == 0;
	if (live->tender.exists)
		return;
	fd_cleanup(&live->tender.queue);
	fd_cleanup(&live->tender.stop);
}

void live_free(struct live *live)
{
	if (!live)
		return;
	if (live->tender.exists) {
		eventfd_write(live->tender.stop, 1);
		pthread_join(live->tender.thread, NULL);
		fd_cleanup(&live->tender.stop);
	}
	watch_free(live->watch);
	plan_release(live->latest);
	generation_release(live->current);
	warnings_cleanup(&live->warnings);
	error_cleanup(&live->error);
	free(live);
}

static void refresh(struct live *live, uint64_t begun_before);

static int hold_latest(struct live *live, struct plan **plan, struct generation **generation,
		       struct error *err)
{
	uint64_t begun_before = atomic_load(&live->refreshes_begun);
	LOCKED(&live->lock);

	refresh(live, begun_before);
	if (live->error.code != 0)
		return error_set(err, live->error.code, "%s", error_message(&live->error));
	*plan = plan_hold(live->latest);
	*generation = generation_hold(live->current);
	return 0;
}

static int refuse_folder(void *each, const struct contents *contents)
{
	return strcmp(contents->self.location, each) == 0 ? -EINVAL : 0;
}

static int check_apart(const char *each, const struct plan *common, struct error *err)
{
	char real[PATH_MAX];

	if (!each || !common)
		return 0;
	/* A folder that has gone holds no files, and each host then fails by itself. */
	if (!realpath(each, real))
		return errno == ENOENT || errno == ENOTDIR ? 0 : error_errno(err, "%s", each);
	if (stack_each_contents(common->tree->stack, refuse_folder, real) < 0)
		return error_set(err, -EINVAL,
				 "%s: is inside a common source, so every host would get the files "
				 "of all; move it, or leave it out with --exclude",
				 each);
	return 0;
}

static const struct codec *codec_of(const struct live *live)
{
	const struct chunk_store *store = live->options.generation.store;

	return store ? compression_codec(&store->compression) : NULL;
}

static int load_once(struct live *live, const struct load_request *request, struct plan *common,
		     struct plan **plan, struct error *err)
{
	struct plan_options options = { .codec = codec_of(live),
					.is_common = request->is_common,
					.previous = live->latest };
	struct load_request whole = *request;
	AUTO(error) struct error reason = { 0 };
	bool is_half;
	struct tree *tree;
	int r;

	r = tree_load(request, &tree, err);
	if (r < 0)
		return r;
	is_half = tree->common != NULL;
	r = plan_build(tree, request->recipe, common, &options, plan, err);
	if (r == 0 || !is_half || r == -ENOMEM || r == -ECHANGED || r == -EIO)
		return r;
	/* No archive behind the common one leads to this tree, but one of its own may. */
	error_keep_first(&reason, err);
	whole.why_whole = error_message(&reason);
	return load_once(live, &whole, common, plan, err);
}

/* Loads and plans into live->latest, as often as the watch asks for it. */
static int load_plan(struct live *live, struct plan *common, struct error *err)
{
	enum watch_verdict verdict;

	do {
		struct watcher *watcher = watch_watcher(live->watch);
		struct load_request request = { .recipe = live->options.recipe,
						.previous =
							live->latest ? live->latest->tree : NULL,
						.watcher = watcher,
						.last = live->last,
						.common = common ? common->tree : NULL,
						.is_common = live->options.each && !live->last };
		AUTO(plan) struct plan *before = NULL;
		struct plan *plan;
		int r;

		request.stays_whole = clock_now(CLOCK_MONOTONIC) < atomic_load(&live->whole_until);
		r = load_once(live, &request, common, &plan, err);
		live->scans += !watcher || watcher->distrusts_all;
		if (r < 0)
			return r;
		before = live->latest;
		live->latest = plan;
		verdict = watcher ? watch_review(live->watch, before ? before->tree->stack : NULL,
						 plan->tree->stack)
				  : WATCH_HOLDS;
	} while (verdict == WATCH_LOAD_AGAIN);
	if (verdict == WATCH_GIVES_UP) {
		watch_free(TAKE(live->watch));
		live->options.refresh = REFRESH_SCAN;
	}
	return 0;
}

static uint64_t digest_of(const struct generation *generation)
{
	return plan_digest(generation->layout->plan) +
	       (generation->common ? generation->common->number : 0);
}

static void install(struct live *live, struct generation *next)
{
	/* After a rest, the same plan gives the same generation again. */
	if (live->current || live->number == 0 || digest_of(next) != live->digest) {
		live->number++;
		live->mtime = mtimes_next(live->options.mtimes, live->mtime);
	}
	next->number = live->number;
	next->mtime = live->mtime;
	live->entries = generation_image(next)->entries;
	live->size = generation_image(next)->size;
	live->was_whole = !generation_shared_half(next);
	generation_retire(live->current);
	generation_release(live->current);
	live->current = next;
}

/* Begins a generation with the same bytes, and an mtime behind `mtime`. */
static int renew(struct live *live, time_t mtime, struct error *err)
{
	AUTO(generation) struct generation *next = NULL;
	LOCKED(&live->lock);
	int r;

	if (live->error.code != 0 || live->mtime > mtime)
		return 0;
	r = generation_new(live->latest, NULL, &live->options.generation, &next, err);
	if (r == 0) {
		live->mtime = mtime;
		install(live, TAKE(next));
	}
	return r;
}

/* Sets *next to a new generation, if the sources ask for one, and even if that is unfinished. */
static int load_next(struct live *live, struct plan *common_plan, struct generation *common,
		     struct generation **next, struct error *err)
{
	AUTO(generation) struct generation *lead = NULL;
	int r = check_apart(live->options.each, common_plan, err)
			?: load_plan(live, common_plan, err);

	if (r < 0)
		return r;
	/* A warning may be about what an override hides, and so come with no new generation. */
	warnings_update(&live->warnings, live->latest, live->options.diagnostics);
	if (live->current &&
	    generation_shared_half(live->current) == (live->latest->is_host_half ? common : NULL) &&
	    plan_equal(live->current->layout->plan, live->latest))
		return 0;
	/* From here on, any change to a source shows in its stamp. */
	live->settled += stamp_settle(live->latest->newest_ctime);
	if (live->last && !live->latest->is_host_half) {
		AUTO(plan) struct plan *plan = plan_new_lead(live->latest, codec_of(live));

		r = plan ? generation_new(plan, NULL, &live->options.generation, &lead, err)
			 : error_memory(err);
	}
	return r
		       ?: generation_new(live->latest, lead ?: common, &live->options.generation,
					 next, err);
}

static int prepare_next(struct live *live, struct generation **next, struct error *err)
{
	AUTO(generation) struct generation *common = NULL;
	AUTO(plan) struct plan *common_plan = NULL;
	int r = live->common ? hold_latest(live->common, &common_plan, &common, err) : 0;

	if (r < 0)
		return r;
	atomic_store(&live->loading_since, live->last ? clock_now(CLOCK_MONOTONIC) : 0);
	r = load_next(live, common_plan, common, next, err);
	atomic_store(&live->loading_since, 0);
	atomic_store(&live->has_told_of_being_stuck, false);
	if (r < 0 || !*next || !common || live->number == 0)
		return r;
	/*
	 * When a host stops or starts sharing, its common.cpio changes between two generations'
	 * mtimes, and must not go back.
	 */
	if (!live->was_whole && !live->latest->is_host_half)
		live->mtime = MAX(live->mtime, common->mtime);
	if (!live->was_whole || !live->latest->is_host_half || common->mtime > live->mtime)
		return 0;
	generation_release(TAKE(*next));
	return renew(live->common, live->mtime, err) ?: prepare_next(live, next, err);
}

static int reload(struct live *live, struct error *err)
{
	AUTO(generation) struct generation *next = NULL;
	int r = prepare_next(live, &next, err);

	/* If a source changes while it is compressed, the chunks before it serve the next try. */
	for (int attempt = 1; r == -ECHANGED && next && attempt < ATTEMPTS_MAX; attempt++) {
		struct generation *unfinished = TAKE(next);

		error_cleanup(err);
		if (live->watch) {
			watch_watcher(live->watch)->distrusts_all = true;
			watch_collect(live->watch, live->latest->tree->stack);
		}
		r = prepare_next(live, &next, err);
		generation_release(unfinished);
	}
	if (r == 0 && next)
		install(live, TAKE(next));
	return r;
}

int live_new(const struct live_options *options, struct live **result, struct error *err)
{
	AUTO(live) struct live *live = calloc(1, sizeof(*live));
	int r;

	if (!live)
		return error_memory(err);
	live->options = *options;
	pthread_mutex_init(&live->lock, NULL);
	if ((options->refresh == REFRESH_WATCH || options->refresh == REFRESH_FOLDERS) &&
	    !(live->watch = watch_new(options->refresh == REFRESH_WATCH, options->diagnostics)))
		return error_memory(err);
	r = reload(live, err);
	if (r == 0)
		r = options->each ? check_apart(options->each, live->latest, err)
				  : plan_check_options(live->latest, options->recipe->rules, err);
	if (r != 0)
		return r;
	if (live->options.refresh == REFRESH_WATCH)
		start_tending(live);
	*result = TAKE(live);
	return 0;
}

struct live *live_new_over(const struct live_options *options, struct live *common,
			   const struct source *last)
{
	struct live *live = malloc(sizeof(*live));

	if (live) {
		*live = (struct live){ .options = *options,
				       .common = common,
				       .last = last,
				       .lock = PTHREAD_MUTEX_INITIALIZER };
		live->options.refresh = REFRESH_SCAN;
	}
	return live;
}

/* A refresh that began after a caller came has seen all that the caller may expect. */
static void refresh(struct live *live, uint64_t begun_before)
{
	bool has_answer = live->current || live->error.code != 0;
	uint64_t number = live->number;
	struct error err = { 0 };
	bool is_distrusted;

	if (has_answer && atomic_load(&live->refreshes_begun) != begun_before)
		return;
	atomic_fetch_add(&live->refreshes_begun, 1);
	is_distrusted = atomic_exchange(&live->distrusted, 0) == number && number > 0;
	if (live->watch) {
		watch_watcher(live->watch)->distrusts_all |= is_distrusted;
		if (!watch_collect(live->watch, live->latest->tree->stack) &&
		    live->error.code == 0 && !tree_tracked_changed(live->latest->tree))
			return;
	} else if (live->options.refresh != REFRESH_SCAN) {
		return;
	}
	/* All hosts wait for a scan of the common sources, so they are suspected last. */
	if (reload(live, &err) == 0 && is_distrusted && live->common && live->number == number) {
		AUTO(generation) struct generation *common = live_latest(live->common);

		if (common)
			live_distrust(live->common, common);
		reload(live, &err);
	}
	/* Each cause of failure is told once, however many opens it fails. */
	if (err.code != 0 && (live->error.code == 0 ||
			      strcmp(error_message(&err), error_message(&live->error)) != 0))
		diagnose_warning(live->options.diagnostics, "archive-broken", "",
				 "the archive%s%s cannot be opened: %s", live->last ? " of " : "",
				 live->last ? path_name(live->last->path) : "",
				 error_message(&err));
	error_cleanup(&live->error);
	live->error = err;
}

/* Takes the lock and refreshes. Returns NULL, without the lock, if another load is stuck. */
static pthread_mutex_t *lock_and_refresh(struct live *live)
{
	uint64_t begun_before = atomic_load(&live->refreshes_begun);

	for (int64_t since; (since = atomic_load(&live->loading_since)) == 0 ||
			    clock_now(CLOCK_MONOTONIC) - since <= PATIENCE_SECONDS * SECOND;) {
		struct timespec until = clock_timespec(clock_now(CLOCK_REALTIME) + PATIENCE_STEP);

		if ((live->last ? pthread_mutex_timedlock(&live->lock, &until)
				: pthread_mutex_lock(&live->lock)) == 0) {
			refresh(live, begun_before);
			return &live->lock;
		}
	}
	if (!atomic_exchange(&live->has_told_of_being_stuck, true))
		diagnose_warning(live->options.diagnostics, "source-stuck", "", STUCK_TEXT,
				 live->last->path, PATIENCE_SECONDS);
	return NULL;
}

int live_current(struct live *live, struct generation **result)
{
	AUTO(lock) pthread_mutex_t *lock = lock_and_refresh(live);

	if (!lock)
		return -ETIMEDOUT;
	if (live->error.code == 0)
		*result = generation_hold(live->current);
	return live->error.code;
}

struct generation *live_latest(struct live *live)
{
	LOCKED(&live->lock);

	return live->current ? generation_hold(live->current) : NULL;
}

void live_stay_whole(struct live *live)
{
	atomic_store(&live->whole_until, clock_now(CLOCK_MONOTONIC) + STAY_WHOLE_TIME);
}

void live_make_room(struct live *live)
{
	LOCKED(&live->lock);

	if (!live->current || (live->error.code != -ENOSPC && live->error.code != -EDQUOT))
		return;
	live->digest = digest_of(live->current);
	generation_retire(live->current);
	generation_release(TAKE(live->current));
}

void live_rest(struct live *live)
{
	if (pthread_mutex_trylock(&live->lock) != 0)
		return;
	if (live->current)
		live->digest = digest_of(live->current);
	generation_release(TAKE(live->current));
	plan_release(TAKE(live->latest));
	pthread_mutex_unlock(&live->lock);
}

/* Only the newest distrusted generation matters. No lock, since reads must not wait for a load. */
void live_distrust(struct live *live, const struct generation *generation)
{
	uint_fast64_t seen = atomic_load(&live->distrusted);

	while (seen < generation->number &&
	       !atomic_compare_exchange_weak(&live->distrusted, &seen, generation->number))
		continue;
}

int live_status(struct live *live, struct live_status *status)
{
	AUTO(lock) pthread_mutex_t *lock = lock_and_refresh(live);
	struct live *watching = live->common ?: live;
	AUTO(lock) pthread_mutex_t *other = live->common ? lock_acquire(&watching->lock) : NULL;

	*status = (struct live_status){ .refresh = REFRESH_SCAN };
	if (lock || other) {
		status->refresh = watching->options.refresh;

		status->scans = watching->scans;
	}
	if (!lock) {
		error_record(&status->error, -ETIMEDOUT, false, STUCK_TEXT, live->last->path,
			     PATIENCE_SECONDS);
		return 0;
	}
	status->generation = live->number;
	status->entries = live->entries;
	status->size = live->size;
	status->settled = live->settled;
	if (live->error.code != 0)
		(void)error_coded(&status->error, live->error.code, live->error.id, "%s",
				  error_message(&live->error));
	if (live->error.code == 0) {
		status->current = generation_hold(live->current);
		status->plan = plan_hold(live->latest);
	}
	if (!live->latest || !live->latest->tree->private_file)
		return 0;
	status->private_file = strdup(live->latest->tree->private_file);
	return status->private_file ? 0 : -ENOMEM;
}

void live_status_cleanup(struct live_status *status)
{
	generation_release(status->current);
	plan_release(status->plan);
	error_cleanup(&status->error);
	free(status->private_file);
}
