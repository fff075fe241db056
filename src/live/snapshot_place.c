#include "live/snapshot_place.h"

#include <fcntl.h>
#include <string.h>

#include "file/access.h"

#define LAST_RESORT "/var/tmp"

/* From worst to best. */
enum merit {
	MERIT_NONE,
	MERIT_FULL,    /* nothing can be tried there, and a caller should hear of that */
	MERIT_COPIES,  /* on the sources' filesystem at least */
	MERIT_PRIVATE, /* shares blocks, but is out of some readers' reach */
	MERIT_BEST,
};

struct search {
	const struct layout *layout;
	const struct place_request *request;
	struct snapshot_place *best;
	enum merit merit;
	struct table hopeless; /* devices on which another folder would do no better */
};

static bool is_in_a_source(const struct stack *stack, const char *folder)
{
	array_each(scan, &stack->scans)
		if (path_is_within(folder, (*scan)->root.contents->self.location))
			return true;
	return false;
}

static enum merit merit_of(const struct place_request *request, const char *folder, int outcome)
{
	if (outcome == REASON_NONE)
		return !request->is_for_all || access_reaches_all(folder) ? MERIT_BEST
									  : MERIT_PRIVATE;
	if (outcome == -ENOSPC || outcome == -EDQUOT)
		return request->use == SNAPSHOT_TO_NAME ? MERIT_FULL : MERIT_NONE;
	return outcome > 0 && outcome != REASON_OTHER_FILESYSTEM ? MERIT_COPIES : MERIT_NONE;
}

static bool is_worth_trying(const struct search *search, const char *folder, dev_t dev)
{
	return search->merit < MERIT_BEST && !set_has(&search->hopeless, dev) &&
	       faccessat(AT_FDCWD, folder, W_OK, AT_EACCESS) == 0 &&
	       !is_in_a_source(search->layout->plan->stack, folder);
}

static void consider(struct search *search, const char *folder, dev_t dev)
{
	enum merit merit;
	int outcome;

	if (!is_worth_trying(search, folder, dev))
		return;
	outcome = snapshot_try(&search->layout->image, folder, search->request->use);
	merit = merit_of(search->request, folder, outcome);
	if (outcome > 0 && outcome != REASON_NODATACOW)
		set_add(&search->hopeless, dev);
	if (merit <= search->merit)
		return;
	search->merit = merit;
	search->best->outcome = outcome;
	stpcpy(search->best->path, folder);
}

void snapshot_place_find(const struct layout *layout, const struct place_request *request,
			 struct snapshot_place *place)
{
	struct search search = { .layout = layout, .request = request, .best = place };
	char last[PATH_MAX];
	struct stat st;

	if (request->given) {
		stpcpy(place->path, request->given);
		place->outcome = snapshot_try(&layout->image, place->path, request->use);
		return;
	}
	array_each(item, &layout->plan->stack->tracked.list)
		if (item->is_above)
			consider(&search, item->path, item->stamp.dev);
	if (!realpath(LAST_RESORT, last))
		stpcpy(last, LAST_RESORT);
	else if (stat(last, &st) == 0)
		consider(&search, last, st.st_dev);
	table_cleanup(&search.hopeless);
	if (search.merit > MERIT_NONE)
		return;
	stpcpy(place->path, last);
	place->outcome = is_in_a_source(layout->plan->stack, last)
				 ? -EPERM
				 : snapshot_try(&layout->image, last, request->use);
}

int snapshot_place_for_pins(const struct layout *layout, const char *given, warn_fn warn,
			    char **folder, struct error *err)
{
	struct place_request request = { .use = SNAPSHOT_FOR_PIN, .given = given };
	struct snapshot_place place;

	snapshot_place_find(layout, &request, &place);
	if (is_in_a_source(layout->plan->stack, place.path))
		return error_set(err, -EINVAL, "%s: is inside a source; choose another --pin-dir",
				 place.path);
	if (place.outcome < 0)
		return error_cause(err, place.outcome,
				   "%s: cannot hold snapshots; choose another --pin-dir",
				   place.path);
	if (place.outcome != REASON_NONE)
		warn("each open generation is copied in full to %s: %s", place.path,
		     reason_text(place.outcome));
	*folder = strdup(place.path);
	return *folder ? 0 : error_memory(err);
}
