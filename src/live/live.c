#include "live/live.h"

#include <string.h>

#include "base/threads.h"
#include "layout/build.h"
#include "layout/warnings.h"
#include "live/watch.h"

struct live {
	struct live_options options;
	atomic_uint_fast64_t refreshes_begun;
	atomic_uint_fast64_t distrusted; /* the number of a generation, or 0 */

	pthread_mutex_t lock; /* of the rest */
	struct watch *watch;
	struct plan *latest; /* may be newer than the generation's, yet equal to it */
	struct generation *current;
	struct warnings warnings;
	struct error error;
	uint64_t scans;
	int64_t settled;
};

void live_free(struct live *live)
{
	if (!live)
		return;
	watch_free(live->watch);
	plan_release(live->latest);
	generation_release(live->current);
	warnings_cleanup(&live->warnings);
	error_cleanup(&live->error);
	free(live);
}

static int load_plan(struct live *live, struct error *err)
{
	enum watch_verdict verdict;

	do {
		struct watcher *watcher = watch_watcher(live->watch);
		AUTO(plan) struct plan *before = NULL;
		struct plan *plan;
		struct build_request request = { .recipe = live->options.recipe,
						 .previous = live->latest,
						 .watcher = watcher };
		int r = plan_build(&request, &plan, err);

		live->scans += !watcher || watcher->distrusts_all;
		if (r < 0)
			return r;
		before = live->latest;
		live->latest = plan;
		verdict = watcher ? watch_review(live->watch, before ? before->stack : NULL,
						 plan->stack)
				  : WATCH_HOLDS;
	} while (verdict == WATCH_LOAD_AGAIN);
	if (verdict == WATCH_GIVES_UP) {
		watch_free(TAKE(live->watch));
		live->options.refresh = REFRESH_SCAN;
	}
	return 0;
}

static int reload(struct live *live, struct error *err)
{
	const struct plan *served = live->current ? live->current->layout->plan : NULL;
	struct generation *next;
	int r = load_plan(live, err);

	if (r < 0)
		return r;
	/* A warning may be about what an override hides, and so come with no new generation. */
	warnings_update(&live->warnings, live->latest, live->options.warn);
	if (served && plan_equal(served, live->latest))
		return 0;
	r = generation_new(live->latest, &live->options.layout, live->current, &next, err);
	if (r < 0)
		return r;
	/* From here on, any change to a source shows in its stamp. */
	live->settled += stamp_settle(live->latest->newest_ctime);
	generation_release(live->current);
	live->current = next;
	return 0;
}

int live_new(const struct live_options *options, struct live **result, struct error *err)
{
	AUTO(live) struct live *live = calloc(1, sizeof(*live));
	int r;

	if (!live)
		return error_memory(err);
	live->options = *options;
	pthread_mutex_init(&live->lock, NULL);
	if (options->refresh == REFRESH_WATCH && !(live->watch = watch_new(options->warn)))
		return error_memory(err);
	r = reload(live, err);
	if (r == 0)
		*result = TAKE(live);
	return r;
}

static bool may_have_changed(struct live *live)
{
	bool is_distrusted = atomic_exchange(&live->distrusted, 0) == live->current->number;

	if (!live->watch)
		return live->options.refresh == REFRESH_SCAN;
	watch_watcher(live->watch)->distrusts_all |= is_distrusted;
	return watch_collect(live->watch, live->latest->stack) || live->error.code != 0 ||
	       stack_tracked_changed(live->latest->stack);
}

/* Each cause is told once, however many opens it fails. */
static void note_outcome(struct live *live, struct error *err)
{
	if (err->code != 0 &&
	    (live->error.code == 0 || strcmp(error_message(err), error_message(&live->error)) != 0))
		live->options.warn("the archive cannot be opened: %s", error_message(err));
	error_cleanup(&live->error);
	error_keep_first(&live->error, err);
}

/* A refresh that began after a caller came has seen all that the caller may expect. */
static void refresh(struct live *live, uint64_t begun_before)
{
	struct error err = { 0 };

	if (atomic_load(&live->refreshes_begun) != begun_before)
		return;
	atomic_fetch_add(&live->refreshes_begun, 1);
	if (!may_have_changed(live))
		return;
	reload(live, &err);
	note_outcome(live, &err);
}

int live_current(struct live *live, struct generation **result)
{
	uint64_t begun_before = atomic_load(&live->refreshes_begun);
	LOCKED(&live->lock);

	refresh(live, begun_before);
	if (live->error.code == 0)
		*result = generation_hold(live->current);
	return live->error.code;
}

struct generation *live_latest(struct live *live)
{
	LOCKED(&live->lock);

	return generation_hold(live->current);
}

/* Only the newest matters, and reads must not wait for a refresh. */
void live_distrust(struct live *live, const struct generation *generation)
{
	uint_fast64_t seen = atomic_load(&live->distrusted);

	while (seen < generation->number &&
	       !atomic_compare_exchange_weak(&live->distrusted, &seen, generation->number))
		continue;
}

void live_status(struct live *live, struct live_status *status)
{
	uint64_t begun_before = atomic_load(&live->refreshes_begun);
	LOCKED(&live->lock);

	refresh(live, begun_before);
	*status = (struct live_status){
		.refresh = live->options.refresh,
		.watches_files = live->watch && watch_watcher(live->watch)->watches_files,
		.generation = live->current->number,
		.entries = live->current->layout->image.entries,
		.size = live->current->layout->image.size,
		.scans = live->scans,
		.settled = live->settled,
	};
	if (live->error.code != 0)
		error_record(&status->error, live->error.code, false, "%s",
			     error_message(&live->error));
}
