#include "live/pin_folder.h"

#include <fcntl.h>
#include <string.h>

#include "copy/copy.h"

#define LAST_RESORT "/var/tmp"

int pin_folder_create(const char *folder)
{
	int fd = checked(open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
	AUTO_FREE char *path = NULL;

	if (fd != -EOPNOTSUPP && fd != -EISDIR)
		return fd;
	path = path_join(folder, TEMPORARY_PREFIX "XXXXXX");
	fd = path ? checked(mkostemp(path, O_CLOEXEC)) : -ENOMEM;
	if (fd >= 0)
		unlink(path);
	return fd;
}

static bool is_in_a_source(const struct tree *tree, const char *folder)
{
	array_each(scan, &tree->scans)
		if (path_is_within(folder, (*scan)->root.listing->self.location))
			return true;
	return false;
}

/* Returns why snapshots there would not share blocks, or a negative errno. */
static int try_folder(const struct layout *layout, const char *folder)
{
	AUTO_CLOSE int fd = pin_folder_create(folder);

	return fd < 0 ? fd : (int)copy_probe(&layout->image, fd);
}

/* One that can share the sources' blocks, or else one on their filesystem at least. */
static const char *find_above_sources(const struct layout *layout)
{
	const char *copying = NULL;

	array_each(probe, &layout->tree->probes.list) {
		int r = probe->is_above && !is_in_a_source(layout->tree, probe->path)
				? try_folder(layout, probe->path)
				: -EINVAL;

		if (r == REASON_NONE)
			return probe->path;
		if (!copying && r > 0 && r != REASON_OTHER_FILESYSTEM)
			copying = probe->path;
	}
	return copying ? copying : LAST_RESORT;
}

int pin_folder_choose(const struct layout *layout, const char *given, warn_fn warn, char **folder,
		      struct error *err)
{
	const char *chosen = given ? given : find_above_sources(layout);
	AUTO_FREE char *real = realpath(chosen, NULL);
	int r;

	if (!real)
		return error_errno(err, "%s: cannot hold snapshots", chosen);
	if (is_in_a_source(layout->tree, real))
		return error_set(err, -EINVAL, "%s: is inside a source; choose another --pin-dir",
				 chosen);
	r = try_folder(layout, real);
	if (r < 0)
		return error_cause(err, r, "%s: cannot hold snapshots; choose another --pin-dir",
				   chosen);
	if (r != REASON_NONE)
		warn("each open generation is copied in full to %s: %s", chosen, reason_text(r));
	*folder = TAKE(real);
	return 0;
}
