#include "save/temporary.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "save/durable.h"

#define LOOK_ONLY (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

/* For the signal handler, which can be told in no other way. */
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

void temporary_choose(struct temporary *temporary)
{
	char name[sizeof(temporary->name)];
	uint64_t number;

	if (getrandom(&number, sizeof(number), GRND_NONBLOCK) != sizeof(number))
		number = clock_now(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40;
	snprintf(name, sizeof(name), TEMPORARY_PREFIX "%016" PRIx64, number);
	remember(temporary, name);
}

void temporary_forget(struct temporary *temporary)
{
	struct temporary *volatile *link = &named;
	SIGNALS_HELD;

	while (*link && *link != temporary)
		link = &(*link)->next;
	if (*link)
		*link = temporary->next;
	*temporary->name = '\0';
}

int temporary_rename(struct temporary *temporary)
{
	struct temporary old = *temporary;
	int r;
	SIGNALS_HELD;

	temporary_forget(temporary);
	temporary_choose(temporary);
	r = checked(renameat(old.folder, old.name, old.folder, temporary->name));
	if (r < 0)
		memcpy(temporary->name, old.name, sizeof(old.name));
	return r;
}

void temporary_remove(struct temporary *temporary, bool syncs)
{
	SIGNALS_HELD;

	if (*temporary->name)
		durable_remove(temporary->folder, temporary->name, syncs);
	temporary_forget(temporary);
}

int temporary_hold(int folder, const char *name)
{
	int fd = checked(openat(folder, name, LOOK_ONLY));

	if (fd >= 0)
		flock(fd, LOCK_SH | LOCK_NB);
	return fd;
}

/* The lock is not on the folder, where anyone who can read it could hold it, as flock(1) does. */
static int lock_turn(struct temporary *turn)
{
	for (;;) {
		AUTO_CLOSE int fd = openat(turn->folder, TURN_NAME,
					   O_CREAT | O_RDWR | O_NOFOLLOW | O_CLOEXEC, 0600);

		if (fd < 0 || (TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0 && errno != ENOLCK))
			return negative_errno();
		if (path_leads_to(turn->folder, TURN_NAME, fd)) {
			remember(turn, TURN_NAME);
			return fd_take(&fd);
		}
	}
}

int turn_take(struct turn *turn, const char *path, bool syncs, struct error *err)
{
	AUTO_FREE char *folder = NULL;

	if (turn->is_taken)
		return 0;
	folder = path_folder(path);
	turn->name.folder = folder ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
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

static bool is_another_runs(const char *name)
{
	for (const struct temporary *own = named; own; own = own->next)
		if (strcmp(name, own->name) == 0)
			return false;
	return text_starts_with(name, TEMPORARY_PREFIX);
}

static int remove_if_abandoned(int folder, const char *name, void *context)
{
	AUTO_CLOSE int fd = is_another_runs(name) ? openat(folder, name, LOOK_ONLY) : -1;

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
