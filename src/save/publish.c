#include "save/publish.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/path.h"
#include "save/durable.h"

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
	AUTO_FREE char *path = path_folder(target->path);
	AUTO_CLOSE int folder = path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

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

static int create_unnamed(int folder)
{
	AUTO_CLOSE int fd = checked(openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));

	/* Without /proc, it could not be given a name. */
	if (fd == -EISDIR || (fd >= 0 && access(path_of_fd(fd, NULL).text, F_OK) < 0))
		return -EOPNOTSUPP;
	return fd_take(&fd);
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
	publish->fd = create_unnamed(publish->folder);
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

int publish_finish(struct publish *publish, struct error *err)
{
	int r = publish->syncs ? durable_contents(publish->folder, publish->fd) : 0;

	return r < 0 ? error_cause(err, r, "%s: cannot sync", publish->target->label) : 0;
}

static int link_as(const struct publish *publish, const char *name)
{
	return checked(linkat(AT_FDCWD, path_of_fd(publish->fd, NULL).text, publish->folder, name,
			      AT_SYMLINK_FOLLOW));
}

/*
 * On FAT, another program's sync may have pointed the temporary name at its file's clusters. A cut
 * in the next rename could then leave two names on those. A new name is empty on the disk.
 */
static int renew_temporary(struct publish *publish)
{
	int r;

	if (!publish->syncs || !filesystem_is_fat(publish->folder))
		return 0;
	r = temporary_rename(&publish->temporary);
	return r < 0 ? r : durable_rename(publish->folder, -1, -1);
}

static int exchange(struct publish *publish, const char *name)
{
	int r = renew_temporary(publish);

	return r < 0 ? r
		     : checked(renameat2(publish->folder, publish->temporary.name, publish->folder,
					 name, RENAME_EXCHANGE));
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

static int sync_names(const struct publish *publish, int named, int displaced)
{
	if (!publish->syncs)
		return 0;
	return publish->can_link ? durable_rename(publish->folder, -1, -1)
				 : durable_rename(publish->folder, named, displaced);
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

	publish->displaced = temporary_hold(publish->folder, name);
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
