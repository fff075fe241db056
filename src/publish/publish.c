#include "publish/publish.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "source/rules.h"

/* For the signal handler, which can be told in no other way. Only the main thread publishes. */
static struct publish *volatile innermost;

struct held_signals {
	sigset_t before;
};

static struct held_signals signals_hold(void)
{
	struct held_signals held;
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &held.before);
	return held;
}

static void held_signals_cleanup(struct held_signals *held)
{
	pthread_sigmask(SIG_SETMASK, &held->before, NULL);
}

#define SIGNALS_HELD                                                                               \
	AUTO(held_signals) __attribute__((unused)) struct held_signals held_ = signals_hold()

void publish_abandon(void)
{
	for (const struct publish *publish = innermost; publish; publish = publish->outer)
		if (*publish->temporary)
			unlinkat(publish->folder, publish->temporary, 0);
}

static int open_to_lock(int folder, const char *name)
{
	return openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

/* A run holds a lock on each file that it has under a temporary name. */
static void remove_if_abandoned(int folder, const char *name, void *own_name)
{
	bool is_another_runs =
		text_starts_with(name, TEMPORARY_PREFIX) && strcmp(name, own_name) != 0;
	AUTO_CLOSE int fd = is_another_runs ? open_to_lock(folder, name) : -1;

	if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
		unlinkat(folder, name, 0);
}

void publish_sweep(const struct publish *publish)
{
	folder_each_name(publish->folder, remove_if_abandoned, (void *)publish->temporary);
}

/* Never used twice, so that a sweep cannot mistake one file for another. */
static void choose_name(struct publish *publish)
{
	uint64_t number;

	if (getrandom(&number, sizeof(number), GRND_NONBLOCK) != sizeof(number))
		number = clock_now(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40;
	snprintf(publish->temporary, sizeof(publish->temporary), TEMPORARY_PREFIX "%016" PRIx64,
		 number);
}

static int create(struct publish *publish)
{
	SIGNALS_HELD;

	publish->fd = checked(openat(publish->folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
	/* Without /proc, a file that has no name could not be given one. */
	if (publish->fd >= 0 && access(path_of_fd(publish->fd, NULL).text, F_OK) < 0) {
		close(publish->fd);
		publish->fd = -EOPNOTSUPP;
	}
	if (publish->fd == -EOPNOTSUPP || publish->fd == -EISDIR) {
		choose_name(publish);
		publish->fd = checked(openat(publish->folder, publish->temporary,
					     O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
	}
	if (publish->fd < 0)
		return publish->fd;
	flock(publish->fd, LOCK_SH | LOCK_NB);
	publish->outer = innermost;
	innermost = publish;
	return 0;
}

int publish_begin(struct publish *publish, const struct target *target, struct error *err)
{
	AUTO_FREE char *folder = path_folder(target->path);
	int r;

	if (!folder)
		return error_memory(err);
	publish->target = target;
	publish->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (publish->folder < 0)
		return error_errno(err, "%s: cannot open its folder", target->label);
	r = create(publish);
	return r < 0 ? error_cause(err, r, "%s: cannot create a file beside it", target->label) : 0;
}

void publish_cleanup(struct publish *publish)
{
	if (publish->fd >= 0) {
		SIGNALS_HELD;

		if (*publish->temporary)
			unlinkat(publish->folder, publish->temporary, 0);
		innermost = publish->outer;
	}
	fd_cleanup(&publish->fd);
	fd_cleanup(&publish->folder);
}

static int link_as(const struct publish *publish, const char *name)
{
	return checked(linkat(AT_FDCWD, path_of_fd(publish->fd, NULL).text, publish->folder, name,
			      AT_SYMLINK_FOLLOW));
}

static int move(const struct publish *publish, const char *name, unsigned flags)
{
	return checked(
		renameat2(publish->folder, publish->temporary, publish->folder, name, flags));
}

enum placing {
	PLACED_NEW,
	PLACED_BY_EXCHANGE, /* the old file has the temporary name, and can be put back */
	PLACED_FOR_GOOD,
};

static int place(struct publish *publish, const char *name)
{
	int r = 0;

	if (!*publish->temporary) {
		r = publish->target->exists ? -EEXIST : link_as(publish, name);
		if (r != -EEXIST)
			return r < 0 ? r : PLACED_NEW;
		choose_name(publish);
		r = link_as(publish, publish->temporary);
	}
	if (r < 0)
		return r;
	r = move(publish, name, RENAME_EXCHANGE);
	if (r != -ENOENT && r != -EINVAL && r != -ENOSYS && r != -EOPNOTSUPP)
		return r < 0 ? r : PLACED_BY_EXCHANGE;
	r = checked(renameat(publish->folder, publish->temporary, publish->folder, name));
	if (r < 0)
		return r;
	*publish->temporary = '\0';
	return publish->target->exists ? PLACED_FOR_GOOD : PLACED_NEW;
}

static bool take_back(const struct publish *publish, const char *name, enum placing placing)
{
	if (placing == PLACED_BY_EXCHANGE)
		return move(publish, name, RENAME_EXCHANGE) == 0;
	return placing == PLACED_NEW && unlinkat(publish->folder, name, 0) == 0;
}

static int commit(struct publish *publish, bool syncs, struct error *err)
{
	const char *label = publish->target->label, *name = path_name(publish->target->path);
	AUTO_CLOSE int old = open_to_lock(publish->folder, name);
	int placing, r;
	SIGNALS_HELD;

	flock(old, LOCK_SH | LOCK_NB);
	placing = place(publish, name);
	if (placing < 0)
		return error_cause(err, placing, "%s: cannot put the new file in place", label);
	r = syncs ? io_sync(publish->folder) : 0;
	if (r < 0 && r != -EINVAL)
		return error_cause(err, r, "%s: %scannot sync its folder", label,
				   take_back(publish, name, placing) ? "" : "is replaced, but ");
	if (*publish->temporary && unlinkat(publish->folder, publish->temporary, 0) == 0)
		*publish->temporary = '\0';
	return 0;
}

int publish_commit(struct publish *publish, bool syncs, struct error *err)
{
	int r = syncs ? io_sync(publish->fd) : 0;

	if (r < 0)
		return error_cause(err, r, "%s: cannot sync", publish->target->label);
	return commit(publish, syncs, err);
}
