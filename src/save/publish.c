#include "save/publish.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "save/durable.h"

#define LOOK_ONLY (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

/* This run's temporary names, in a global so that a signal handler can remove them. */
static struct temporary *volatile named;

struct held_signals signals_hold(void)
{
	struct held_signals held;
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &held.before);
	return held;
}

void held_signals_cleanup(struct held_signals *held)
{
	pthread_sigmask(SIG_SETMASK, &held->before, NULL);
}

static void remember(struct temporary *temporary, const char *name)
{
	SIGNALS_HELD;

	assert(!*temporary->name);
	snprintf(temporary->name, sizeof(temporary->name), "%s", name);
	temporary->next = named;
	named = temporary;
}

/* Chooses a name that has never been used, for the caller to create with signals held. */
static void temporary_choose(struct temporary *temporary)
{
	char name[sizeof(temporary->name)];
	uint64_t number;

	if (getrandom(&number, sizeof(number), GRND_NONBLOCK) != sizeof(number))
		number = clock_now(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40;
	snprintf(name, sizeof(name), TEMPORARY_PREFIX "%016" PRIx64, number);
	remember(temporary, name);
}

/* For a name that has been renamed, or could not be created. */
static void temporary_forget(struct temporary *temporary)
{
	struct temporary *volatile *link = &named;
	SIGNALS_HELD;

	while (*link && *link != temporary)
		link = &(*link)->next;
	if (*link)
		*link = temporary->next;
	*temporary->name = '\0';
}

static void temporary_remove(struct temporary *temporary, bool syncs)
{
	SIGNALS_HELD;

	if (*temporary->name)
		durable_remove(temporary->folder, temporary->name, syncs);
	temporary_forget(temporary);
}

/* In a folder such as /tmp, anyone could make the turn's file and keep it locked for good. */
static bool is_planted(int folder, int fd)
{
	struct stat st;

	return fstat(folder, &st) == 0 && st.st_mode & S_ISVTX && fstat(fd, &st) == 0 &&
	       st.st_uid != geteuid() && st.st_uid != 0;
}

/* The lock is not on the folder, where anyone who can read it could hold it, as flock(1) does. */
static int lock_turn(struct temporary *turn)
{
	for (;;) {
		AUTO_CLOSE int fd = openat(turn->folder, TURN_NAME,
					   O_CREAT | O_RDWR | O_NOFOLLOW | O_CLOEXEC, 0600);

		if (fd >= 0 && is_planted(turn->folder, fd))
			return -EACCES;
		if (fd < 0 || (TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0 && errno != ENOLCK))
			return negative_errno();
		if (path_leads_to(turn->folder, TURN_NAME, fd)) {
			remember(turn, TURN_NAME);
			return fd_take(&fd);
		}
	}
}

/* The folder of `path`, opened, or -1 with errno set. */
static int open_folder_of(const char *path)
{
	AUTO_FREE char *folder = path_folder(path);

	return folder ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
}

int turn_take(struct turn *turn, const char *path, bool syncs, struct error *err)
{
	if (turn->is_taken)
		return 0;
	turn->name.folder = open_folder_of(path);
	turn->fd = turn->name.folder < 0 ? negative_errno() : lock_turn(&turn->name);
	if (turn->fd < 0) {
		fd_cleanup(&turn->name.folder);
		return error_cause(err, turn->fd,
				   "%s: cannot create or lock " TURN_NAME " beside it", path);
	}
	turn->is_taken = true;
	turn->syncs = syncs;
	return 0;
}

/* The name goes while it is locked, so that a run that waits sees that it has to make a new one. */
void turn_cleanup(struct turn *turn)
{
	if (!turn->is_taken)
		return;
	temporary_remove(&turn->name, turn->syncs);
	fd_cleanup(&turn->fd);
	fd_cleanup(&turn->name.folder);
}

static int remove_if_abandoned(int folder, const char *name, void *context)
{
	AUTO_CLOSE int fd = -1;

	for (const struct temporary *own = named; own; own = own->next)
		if (strcmp(name, own->name) == 0)
			return 0;
	if (text_starts_with(name, TEMPORARY_PREFIX))
		fd = openat(folder, name, LOOK_ONLY);
	if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 && path_leads_to(folder, name, fd))
		durable_remove(folder, name, true);
	return 0;
}

/* What cannot be read or removed now is left for the next run. */
void temporary_sweep(int folder)
{
	folder_each_name(folder, remove_if_abandoned, NULL);
}

void temporary_abandon(void)
{
	for (const struct temporary *own = named; own; own = own->next)
		unlinkat(own->folder, own->name, 0);
}

void publish_free(struct publish *publish)
{
	if (!publish)
		return;
	fd_cleanup(&publish->fd);
	fd_cleanup(&publish->displaced);
	temporary_remove(&publish->temporary, publish->syncs);
	fd_cleanup(&publish->folder);
	free(publish);
}

int publish_new(const struct target *target, bool syncs, struct publish **result, struct error *err)
{
	AUTO_CLOSE int folder = open_folder_of(target->path);

	if (folder < 0)
		return error_errno(err, "%s: cannot open its folder", target->label);
	*result = malloc(sizeof(**result));
	if (!*result)
		return error_memory(err);
	**result = (struct publish){ .target = target,
				     .folder = folder,
				     .fd = -1,
				     .displaced = -1,
				     .syncs = syncs,
				     .temporary.folder = folder };
	fd_take(&folder);
	return 0;
}

static int create_named(struct temporary *temporary)
{
	int fd;
	SIGNALS_HELD;

	temporary_choose(temporary);
	fd = checked(openat(temporary->folder, temporary->name,
			    O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
	if (fd < 0)
		temporary_forget(temporary);
	return fd;
}

int publish_create(struct publish *publish, struct error *err)
{
	AUTO_CLOSE int fd =
		checked(openat(publish->folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));

	/* Without /proc, a file that has no name could not be given one. */
	if (fd == -EISDIR || (fd >= 0 && access(path_of_fd(fd, NULL).text, F_OK) < 0))
		publish->fd = -EOPNOTSUPP;
	else
		publish->fd = fd_take(&fd);
	publish->can_link = publish->fd >= 0;
	if (publish->fd == -EOPNOTSUPP)
		publish->fd = create_named(&publish->temporary);
	if (publish->fd < 0)
		return error_cause(err, publish->fd, "%s: cannot create a file beside it",
				   publish->target->label);
	flock(publish->fd, LOCK_SH | LOCK_NB);
	return 0;
}

int publish_adopt(struct publish *publish, const struct publish *other, struct error *err)
{
	assert(other->can_link);
	publish->can_link = true;
	publish->fd = fcntl(other->fd, F_DUPFD_CLOEXEC, 0);
	return publish->fd < 0 ? error_errno(err, "%s", publish->target->label) : 0;
}

static int link_as(const struct publish *publish, const char *name)
{
	return checked(linkat(AT_FDCWD, path_of_fd(publish->fd, NULL).text, publish->folder, name,
			      AT_SYMLINK_FOLLOW));
}

/*
 * Swaps the temporary name with `name`. On FAT, another program's sync may have pointed the
 * temporary name at its file's clusters, and a cut in the swap could then leave two names on those.
 * So the file first gets a new temporary name, which is empty on the disk. Signals must be held.
 */
static int exchange(struct publish *publish, const char *name)
{
	struct temporary *temporary = &publish->temporary, old = *temporary;
	int folder = publish->folder, r = 0;

	if (publish->syncs && filesystem_is_fat(folder)) {
		temporary_forget(temporary);
		temporary_choose(temporary);
		r = checked(renameat(folder, old.name, folder, temporary->name));
		if (r < 0)
			memcpy(temporary->name, old.name, sizeof(old.name));
		else
			r = durable_rename(folder, -1, -1);
	}
	return r < 0 ? r
		     : checked(renameat2(folder, temporary->name, folder, name, RENAME_EXCHANGE));
}

/* Returns an enum placing, or a negative errno. */
static int place(struct publish *publish, const char *name)
{
	struct temporary *temporary = &publish->temporary;
	bool is_taken = publish->displaced != -ENOENT;
	int r = 0;

	if (publish->can_link) {
		r = is_taken ? -EEXIST : link_as(publish, name);
		if (r != -EEXIST)
			return r < 0 ? r : PLACED_NEW;
		temporary_choose(temporary);
		r = link_as(publish, temporary->name);
	}
	if (r < 0)
		return r;
	r = exchange(publish, name);
	if (r != -ENOENT && r != -EINVAL && r != -ENOSYS && r != -EOPNOTSUPP)
		return r < 0 ? r : PLACED_BY_EXCHANGE;
	r = checked(renameat(publish->folder, temporary->name, publish->folder, name));
	if (r < 0)
		return r;
	temporary_forget(temporary);
	return is_taken ? PLACED_FOR_GOOD : PLACED_NEW;
}

static int sync_names(const struct publish *publish, int placed, int displaced)
{
	if (!publish->syncs)
		return 0;
	return publish->can_link ? durable_rename(publish->folder, -1, -1)
				 : durable_rename(publish->folder, placed, displaced);
}

bool publish_take_back(struct publish *publish)
{
	const char *name = path_name(publish->target->path);

	if (publish->placing == PLACED_BY_EXCHANGE && exchange(publish, name) == 0) {
		sync_names(publish, publish->displaced, publish->fd);
		publish->placing = PLACED_NOT;
	} else if (publish->placing == PLACED_NEW && unlinkat(publish->folder, name, 0) == 0) {
		sync_names(publish, -1, -1);
		publish->placing = PLACED_NOT;
	}
	return publish->placing == PLACED_NOT;
}

int publish_commit(struct publish *publish, struct error *err)
{
	const char *label = publish->target->label, *name = path_name(publish->target->path);
	int r;
	SIGNALS_HELD;

	publish->displaced = checked(openat(publish->folder, name, LOOK_ONLY));
	/* The old file is about to get a temporary name, and must not be swept up under it. */
	if (publish->displaced >= 0)
		flock(publish->displaced, LOCK_SH | LOCK_NB);
	r = place(publish, name);
	if (r < 0)
		return error_cause(err, r, "%s: cannot put the new file in place", label);
	publish->placing = r;
	r = sync_names(publish, publish->fd, publish->displaced);
	if (r < 0)
		return error_cause(err, r, "%s: %scannot sync its folder", label,
				   publish_take_back(publish) ? "" : "is replaced, but ");
	return 0;
}
