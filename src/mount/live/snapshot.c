#include "mount/live/snapshot.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "image/access.h"
#include "mount/live/snapshot_folder.h"
#include "source/spool.h"

#define LAST_RESORT "/var/tmp"
/* A smaller pin is kept in memory. Most hosts of a fleet have such a one, and so cost no I/O. */
#define HELD_MAX (32 * KIB)

static int create(const char *folder, enum snapshot_use use)
{
	return use == SNAPSHOT_TO_NAME ? unnamed_create_linkable(folder) : unnamed_create(folder);
}

struct snapshot_trial snapshot_try(const struct image *image, const char *folder,
				   enum snapshot_use use)
{
	AUTO_CLOSE int fd = create(folder, use);

	return fd < 0 ? (struct snapshot_trial){ .error = fd }
		      : (struct snapshot_trial){ .survey = survey_filesystems(image, fd) };
}

static int copy_span(const struct image *image, struct span span, const char *folder, int fd,
		     enum snapshot_use use, const struct copy_options *options, struct error *err)
{
	struct report report = { 0 };
	struct file_sink sink;
	int r = fd < 0 ? error_cause(err, fd, "%s: cannot make a snapshot there", folder)
		       : file_sink_init(&sink, folder, fd, span.offset, err);

	if (r < 0)
		return r;
	/* A clone of the snapshot has to wait until it is on the disk. */
	sink.paces_writeback = use == SNAPSHOT_TO_NAME;
	r = copy_to_file(image, span.offset, span.end - span.offset, &sink, options, &report, err);
	return r == 0 && report_copied(&report) < span.end - span.offset
		       ? error_set(err, -EINTR, "a snapshot was interrupted")
		       : r;
}

int snapshot_take(const struct image *image, const char *folder, const struct copy_options *options,
		  struct error *err)
{
	AUTO_CLOSE int fd = create(folder, SNAPSHOT_TO_NAME);

	return copy_span(image, (struct span){ .end = image->size }, folder, fd, SNAPSHOT_TO_NAME,
			 options, err)
		       ?: fd_take(&fd);
}

/* How good a folder is for snapshots, from worst to best. */
enum merit {
	MERIT_NONE,
	MERIT_FULL,    /* nothing can be tried there, and a caller should hear of that */
	MERIT_COPIES,  /* on the sources' filesystem at least */
	MERIT_PRIVATE, /* shares blocks, but is out of some readers' reach */
	MERIT_SHARES,  /* though another filesystem may have more of the sources */
	MERIT_BEST,
};

struct search {
	const struct image *image;
	const struct stack *stack;
	const struct place_request *request;
	struct snapshot_place *best;
	enum merit merit;
	struct table settled; /* devices on which another folder would do no better */
};

static bool is_in_a_source(const struct stack *stack, const char *folder)
{
	array_each(scan, &stack->scans)
		if (path_is_within(folder, (*scan)->root.contents->self.location))
			return true;
	return stack->common && is_in_a_source(stack->common, folder);
}

static void consider(struct search *search, const char *folder, dev_t dev)
{
	struct snapshot_place *best = search->best;
	struct snapshot_trial trial;
	enum merit merit;

	if (search->merit == MERIT_BEST || set_has(&search->settled, dev) ||
	    faccessat(AT_FDCWD, folder, W_OK, AT_EACCESS) < 0 ||
	    is_in_a_source(search->stack, folder))
		return;
	trial = snapshot_try(search->image, folder, search->request->use);
	if (trial_met_full_disk(&trial))
		merit = search->request->use == SNAPSHOT_TO_NAME ? MERIT_FULL : MERIT_NONE;
	else if (trial.error < 0)
		merit = MERIT_NONE;
	else if (!trial_shares(&trial))
		merit = trial.survey.reason != REASON_OTHER_FILESYSTEM ? MERIT_COPIES : MERIT_NONE;
	else if (search->request->is_for_all && !access_reaches_all(folder))
		merit = MERIT_PRIVATE;
	else
		merit = trial.survey.shareable >= trial.survey.refused ? MERIT_BEST : MERIT_SHARES;
	if (trial.error == 0 && trial.survey.reason != REASON_NODATACOW && merit != MERIT_PRIVATE)
		set_add(&search->settled, dev);
	if (merit < search->merit ||
	    (merit == search->merit && trial.survey.shareable <= best->trial.survey.shareable))
		return;
	search->merit = merit;
	best->trial = trial;
	stpcpy(best->path, folder);
}

static void consider_above(struct search *search, const struct stack *stack)
{
	if (stack->common)
		consider_above(search, stack->common);
	array_each(item, &stack->tracked.list)
		if (item->is_above)
			consider(search, item->path, item->stamp.dev);
}

void snapshot_place_find(const struct image *image, const struct stack *stack,
			 const struct place_request *request, struct snapshot_place *place)
{
	struct search search = {
		.image = image, .stack = stack, .request = request, .best = place
	};
	char last[PATH_MAX];
	struct stat st;

	place->trial = (struct snapshot_trial){ 0 };
	if (request->given) {
		stpcpy(place->path, request->given);
		place->trial = snapshot_try(image, place->path, request->use);
		return;
	}
	if (request->preferred && stat(request->preferred, &st) == 0)
		consider(&search, request->preferred, st.st_dev);
	consider_above(&search, stack);
	if (!realpath(LAST_RESORT, last))
		stpcpy(last, LAST_RESORT);
	else if (stat(last, &st) == 0)
		consider(&search, last, st.st_dev);
	table_cleanup(&search.settled);
	if (search.merit > MERIT_NONE)
		return;
	stpcpy(place->path, last);
	place->trial = is_in_a_source(stack, last) ? (struct snapshot_trial){ .error = -EPERM }
						   : snapshot_try(image, last, request->use);
}

void snapshot_place_sweep(const struct stack *stack, const char *given)
{
	char last[PATH_MAX];

	if (given)
		snapshot_folder_sweep(given);
	array_each(item, &stack->tracked.list)
		if (item->is_above)
			snapshot_folder_sweep(item->path);
	if (realpath(LAST_RESORT, last))
		snapshot_folder_sweep(last);
}

static int refuse_for_pins(const char *folder, int code, struct error *err)
{
	return error_cause(err, code, "%s: cannot hold snapshots; choose another --pin-dir",
			   folder);
}

int snapshot_place_for_pins(const struct layout *layout, struct pin_rules *rules,
			    struct snapshot_place *place, struct error *err)
{
	struct place_request request = { .use = SNAPSHOT_FOR_PIN, .given = rules->given };

	snapshot_place_find(&layout->image, layout->plan->tree->stack, &request, place);
	if (is_in_a_source(layout->plan->tree->stack, place->path))
		return error_set(err, -EINVAL, "%s: is inside a source; choose another --pin-dir",
				 place->path);
	if (place->trial.error < 0)
		return refuse_for_pins(place->path, place->trial.error, err);
	if (!trial_shares(&place->trial) && !atomic_exchange(&rules->has_warned, true))
		diagnose_warning(rules->diagnostics, "snapshot-copied", "",
				 "each open version is copied in full to %s: %s", place->path,
				 reason_text(place->trial.survey.reason));
	return 0;
}

int snapshot_place_check_given(const char *given, struct error *err)
{
	AUTO_CLOSE int fd = unnamed_create(given);

	return fd < 0 ? refuse_for_pins(given, fd, err) : 0;
}

/* The runs of an image whose files can change. What lies in a spool needs no second copy. */
struct spans {
	ARRAY(struct span) list;
	bool is_open;
};

static void spans_cleanup(struct spans *spans)
{
	free(spans->list.items);
}

static int add_to_spans(void *context, const struct slice *slice, struct error *err)
{
	struct spans *spans = context;

	if (slice->kind != SLICE_FILE)
		return 0;
	if (!slice->source.is_spool && !spans->is_open &&
	    array_push(&spans->list, ((struct span){ .offset = slice->offset })) < 0)
		return error_memory(err);
	spans->is_open = !slice->source.is_spool;
	if (spans->is_open)
		array_last(&spans->list)->end = slice->offset + slice->size;
	return 0;
}

static int add_piece(struct pin *pin, const struct image *image, uint64_t end)
{
	uint64_t at = pin->joined.image.size;

	return end > at ? joined_image_add(&pin->joined, (struct piece){ .at = at,
									 .image = image,
									 .offset = at,
									 .size = end - at })
			: 0;
}

int pin_take(struct pin *pin, const struct layout *layout, const char *folder,
	     struct pin_rules *rules, const struct copy_options *options, struct error *err)
{
	const struct image *image = &layout->image;
	struct source_file file = {
		.path = "the pinned snapshot", .stamp.size = image->size, .fd = -1, .steady = true
	};
	bool is_held = layout->plan->is_host_half && image->size <= HELD_MAX;
	AUTO(spans) struct spans spans = { 0 };
	struct snapshot_place place;
	int r = image_walk(image, 0, image->size, add_to_spans, &spans, err);

	if (r == 0 && spans.list.count > 0 && !folder && !is_held) {
		r = snapshot_place_for_pins(layout, rules, &place, err);
		folder = place.path;
	}
	if (r == 0 && spans.list.count > 0)
		file.fd = is_held ? checked(memfd_create("vcpio", MFD_CLOEXEC))
				  : create(folder, SNAPSHOT_FOR_PIN);
	pin->snapshot = file_image_of(&file);
	array_each(span, &spans.list) {
		r = r
			    ?: copy_span(image, *span, is_held ? "memory" : folder, file.fd,
					 SNAPSHOT_FOR_PIN, options, err);
		if (r == 0 && (add_piece(pin, image, span->offset) < 0 ||
			       add_piece(pin, &pin->snapshot.image, span->end) < 0))
			r = error_memory(err);
	}
	return r == 0 && add_piece(pin, image, image->size) < 0 ? error_memory(err) : r;
}

void pin_cleanup(struct pin *pin)
{
	if (pin->snapshot.source.fd >= 0)
		close(pin->snapshot.source.fd);
	joined_image_cleanup(&pin->joined);
	*pin = (struct pin)PIN_INIT;
}
