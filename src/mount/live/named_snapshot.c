#include "mount/live/named_snapshot.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/threads.h"

/* Far longer than any reader takes from following the link to opening the file. */
#define IDLE_TIME (10 * SECOND)
#define RETRIAL_TIME (2 * SECOND)

struct named_snapshot {
	const struct named_snapshot_options *options;
	struct live *live;
	pthread_mutex_t
		obstacle_lock; /* `obstacle` is changed under both locks, and read under either */

	pthread_mutex_t lock;           /* of the rest, and held while a snapshot is made */
	struct snapshot_folder *folder; /* NULL while nobody asks */
	int64_t expiry;
	uint64_t generation; /* the number of the last one that was made */
	struct stamp stamp;  /* of the file, as it was left */
	char *obstacle;      /* why the last trial came to nothing, or NULL */
	uint64_t tried;      /* the generation of the last trial */
	int64_t retrial;     /* until when the obstacle stands without another trial */
};

bool named_snapshot_expire(struct named_snapshot *named)
{
	bool stays;

	if (pthread_mutex_trylock(&named->lock) != 0)
		return true;
	stays = named->folder && clock_now(CLOCK_MONOTONIC) < named->expiry;
	if (!stays)
		snapshot_folder_free(TAKE(named->folder));
	pthread_mutex_unlock(&named->lock);
	return stays;
}

void named_snapshot_free(struct named_snapshot *named)
{
	if (!named)
		return;
	snapshot_folder_free(named->folder);
	free(named->obstacle);
	free(named);
}

static void find_place(const struct named_snapshot *named, const struct generation *generation,
		       struct snapshot_place *place)
{
	const struct named_snapshot_options *options = named->options;
	char newest[PATH_MAX];
	struct place_request request = {
		.use = SNAPSHOT_TO_NAME,
		.given = options->place,
		/* Each place costs a descriptor, and every host may have its own nearest one. */
		.preferred = outer_folders_newest_place(options->outers, newest) ? newest : NULL,
		.is_for_all = options->outers->admits_others &&
			      mode_for(&options->mode, generation_image(generation)->private_file) &
				      (S_IRGRP | S_IROTH),
	};

	snapshot_place_find(generation_image(generation), generation_stack(generation), &request,
			    place);
}

/*
 * Sets named->obstacle unless a snapshot is worth making in `place`. What is amiss is told once,
 * however often it is met.
 */
static int note_trial(struct named_snapshot *named, const struct generation *generation,
		      const char *place, const struct snapshot_trial *trial, struct error *err)
{
	struct snapshots_told *told = named->options->told;
	enum reason reason = trial->survey.reason;
	char text[PATH_MAX + 256];
	uint64_t hash;
	bool copies_much = trial_shares(trial) && trial->survey.refused >= MIB;

	if (trial_shares(trial) || trial_met_full_disk(trial))
		*text = '\0';
	else if (trial->survey.better_align)
		snprintf(text, sizeof(text), "%s: %s; mount with --align %" PRIu64, place,
			 reason_text(reason), trial->survey.better_align);
	else if (reason == REASON_UNALIGNED)
		stpcpy(text, generation->packed.store ? "with --compress, no data lies on a block"
						      : "with --align 0, no data lies on a block");
	else if ((reason && reason != REASON_OTHER_FILESYSTEM) || named->options->place)
		snprintf(text, sizeof(text), "%s: %s", place,
			 reason ? reason_text(reason) : strerror(-trial->error));
	else
		stpcpy(text, "no folder above the sources is both writable and on their "
			     "filesystem; name one with --reflink-dir");
	hash = *text ? hash_string(text, 0) : 0;
	if (strcmp(text, named->obstacle ?: "") != 0 &&
	    atomic_exchange(&told->obstacle, hash) != hash && *text)
		diagnose_warning(
			named->options->diagnostics, "no-snapshot", "",
			"reflink/ leads to the virtual archive, whose copies share no blocks: %s",
			text);
	if (copies_much && !atomic_exchange(&told->copying, true))
		diagnose_warning(named->options->diagnostics, "snapshot-copied", "",
				 "each snapshot for reflink/ has its own copy of %s, which lie "
				 "on another filesystem",
				 text_of_size(trial->survey.refused).text);
	pthread_mutex_lock(&named->obstacle_lock);
	free(named->obstacle);
	named->obstacle = *text ? strdup(text) : NULL;
	pthread_mutex_unlock(&named->obstacle_lock);
	named->tried = generation->number;
	named->retrial = clock_now(CLOCK_MONOTONIC) + RETRIAL_TIME;
	return *text && !named->obstacle ? error_memory(err) : 0;
}

struct named_snapshot *named_snapshot_new(struct live *live,
					  const struct named_snapshot_options *options)
{
	struct named_snapshot *named = malloc(sizeof(*named));

	if (named)
		*named = (struct named_snapshot){ .options = options,
						  .live = live,
						  .obstacle_lock = PTHREAD_MUTEX_INITIALIZER,
						  .lock = PTHREAD_MUTEX_INITIALIZER };
	return named;
}

int named_snapshot_prepare(struct named_snapshot *named, struct error *err)
{
	AUTO(generation) struct generation *first = live_latest(named->live);
	struct snapshot_place place;

	snapshot_place_sweep(generation_stack(first), named->options->place);
	if (!named->options->is_wanted)
		return 0;
	find_place(named, first, &place);
	return note_trial(named, first, place.path, &place.trial, err) ?: named->obstacle != NULL;
}

/* Exchanges the held generation for the current one. */
static int catch_up(struct named_snapshot *named, struct generation **generation, struct error *err)
{
	struct generation *current;
	int r = live_current(named->live, &current);

	if (r < 0)
		return error_set(err, -EIO,
				 "no snapshot can be made while the sources cannot be read");
	generation_release(*generation);
	*generation = current;
	return 0;
}

/* Leaves named->folder NULL if there is no place for it. */
static int make_folder(struct named_snapshot *named, struct generation **generation,
		       struct error *err)
{
	struct snapshot_place place;
	int r;

	find_place(named, *generation, &place);
	r = note_trial(named, *generation, place.path, &place.trial, err);
	if (r < 0 || named->obstacle)
		return r;
	if (place.trial.error < 0)
		return error_cause(err, place.trial.error, "%s: cannot make a snapshot there",
				   place.path);
	r = snapshot_folder_new(named->options->outers, place.path, &named->folder, err);
	if (r < 0)
		return r;
	named->expiry = clock_now(CLOCK_MONOTONIC) + IDLE_TIME;
	/* In a --reflink-dir inside a source, that has changed the mtime of a folder. */
	return named->options->place ? catch_up(named, generation, err) : 0;
}

/*
 * Names a snapshot, with the virtual archive's attributes. cp passes the mode on to its copy, so
 * the owner loses the right to write only where that is what protects the file.
 */
static int put_in_place(struct named_snapshot *named, const struct generation *generation, int fd)
{
	const struct named_snapshot_options *options = named->options;
	const struct timespec time = { .tv_sec = generation->mtime };
	mode_t denied = S_IWGRP | S_IWOTH | (named->folder->is_sealed_by_mode ? S_IWUSR : 0);
	struct stat st;
	int r;

	if (fchown(fd, -1, options->gid) < 0 ||
	    fchmod(fd, mode_for(&options->mode, generation_image(generation)->private_file) &
			       ~denied) < 0 ||
	    futimens(fd, (struct timespec[]){ time, time }) < 0)
		return negative_errno();
	r = snapshot_folder_put(named->folder, fd, options->name);
	if (r == 0)
		r = checked(fstat(fd, &st));
	if (r < 0)
		return r;
	named->generation = generation->number;
	named->stamp = stamp_of(&st);
	/* Someone may have written to it already; from here on, any change shows in its stamp. */
	named->stamp.mtime = clock_nanoseconds(time);
	stamp_settle(named->stamp.ctime);
	return 0;
}

/* Leaves named->obstacle set if the sources have moved to where the folder cannot share them. */
static int bring_up_to_date(struct named_snapshot *named, const struct generation *generation,
			    const struct copy_options *options, struct error *err)
{
	const struct image *image = generation_image(generation);
	const char *folder = named->folder->workshop;
	struct snapshot_trial trial;
	AUTO_CLOSE int fd = -1;
	struct stat st;
	int r;

	if (named->generation == generation->number &&
	    snapshot_folder_stat(named->folder, named->options->name, &st) == 0) {
		struct stamp now = stamp_of(&st);

		if (stamp_equal(&now, &named->stamp))
			return 0;
	}
	trial = snapshot_try(image, folder, SNAPSHOT_TO_NAME);
	if (trial.error == 0) {
		r = note_trial(named, generation, folder, &trial, err);
		if (r < 0 || named->obstacle)
			return r;
	}
	fd = snapshot_take(image, folder, options, err);
	if (fd < 0)
		return fd;
	r = put_in_place(named, generation, fd);
	return r < 0 ? error_cause(err, r, "%s: cannot name the snapshot", folder) : 0;
}

int named_snapshot_provide(struct named_snapshot *named, struct generation *asked,
			   const struct copy_options *options, char **folder, struct error *err)
{
	AUTO(generation) struct generation *generation = generation_hold(asked);
	LOCKED(&named->lock);
	/* A caller who was overtaken must not undo what a later one is about to open. */
	int r = generation->number < named->generation ? catch_up(named, &generation, err) : 0;

	*folder = NULL;
	/* A trial looks at every entry: too much for each stat of an archive that cannot share. */
	if (r < 0 || (named->obstacle && named->tried == generation->number &&
		      clock_now(CLOCK_MONOTONIC) < named->retrial))
		return r;
	if (named->folder && !snapshot_folder_is_there(named->folder))
		snapshot_folder_free(TAKE(named->folder));
	if (!named->folder)
		r = make_folder(named, &generation, err);
	if (r < 0 || !named->folder)
		return r;
	r = bring_up_to_date(named, generation, options, err);
	for (int attempt = 1; r == -ECHANGED && attempt < ATTEMPTS_MAX; attempt++) {
		live_distrust(named->live, generation);
		error_cleanup(err);
		r = catch_up(named, &generation, err);
		if (r == 0)
			r = bring_up_to_date(named, generation, options, err);
	}
	if (r < 0 || named->obstacle)
		return r;
	named->expiry = clock_now(CLOCK_MONOTONIC) + IDLE_TIME;
	*folder = strdup(named->folder->path);
	return *folder ? 0 : error_memory(err);
}

int named_snapshot_obstacle(struct named_snapshot *named, char **text)
{
	LOCKED(&named->obstacle_lock);

	*text = named->obstacle ? strdup(named->obstacle) : NULL;
	return named->obstacle && !*text ? -ENOMEM : 0;
}
