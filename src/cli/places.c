#include "cli/places.h"

#include "base/clock.h"

int places_resolve_folder(struct settings *settings, const char **path, struct error *err)
{
	char real[PATH_MAX];
	struct stat st;

	if (!realpath(*path, real) || stat(real, &st) < 0)
		return errno == ENOTCONN
			       ? error_set(err, -ENOTCONN,
					   "%s: holds a dead mount; run fusermount3 -u on it",
					   *path)
			       : error_errno(err, "%s", *path);
	if (!S_ISDIR(st.st_mode))
		return error_cause(err, -ENOTDIR, "%s", *path);
	*path = arena_string(&settings->strings, real);
	return *path ? 0 : error_memory(err);
}

/* Beside the output a spool takes room that may be scarce, which only cloning from it is worth. */
static bool clones_from_spool(const struct save_options *save)
{
	if (save->dry_run)
		return save->copy.reflink == REFLINK_ALWAYS;
	return save->copy.reflink != REFLINK_NEVER && !save->compression.compressor;
}

int places_settle(struct settings *settings, const char *output, struct error *err)
{
	struct rules *rules = &settings->recipe.rules;
	struct twin_rule *twins = &rules->twins;
	int r = twins->folder ? places_resolve_folder(settings, &twins->folder, err) : 0;

	rules->spool.folder = clones_from_spool(&settings->save) ? output : NULL;
	rules->spool.goes_above_source = rules->is_for_mount;
	if (r < 0 || !twins->folder)
		return r;
	twins->filesystem = filesystem_of(output ? output : twins->folder);
	twins->began = rules->is_for_mount ? INT64_MAX : clock_now(CLOCK_REALTIME);
	return 0;
}
