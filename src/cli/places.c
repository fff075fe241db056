#include "cli/places.h"

#include <fcntl.h>

#include "base/clock.h"
#include "cli/message.h"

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
static bool clones_from_spool(const struct settings *settings)
{
	const struct save_options *save = &settings->save;

	if (settings->stage.only_if_smaller)
		return false;
	if (save->dry_run)
		return save->copy.reflink == REFLINK_ALWAYS;
	return save->copy.reflink != REFLINK_NEVER && !save->compression.compressor;
}

static int settle_twins(struct settings *settings, const char *output, struct error *err)
{
	struct rules *rules = &settings->recipe.rules;
	struct twin_rule *twins = &rules->twins;
	int r = places_resolve_folder(settings, &twins->folder, err);

	if (r < 0)
		return r;
	if (faccessat(AT_FDCWD, twins->folder, X_OK, AT_EACCESS) < 0)
		return error_errno(err, "%s: cannot look for twins there", twins->folder);
	twins->filesystem = filesystem_of(output ? output : twins->folder);
	twins->began = rules->is_for_mount ? INT64_MAX : clock_now(CLOCK_REALTIME);
	rules->spool.near = rules->is_for_mount ? twins->folder : NULL;
	return 0;
}

int places_settle(struct settings *settings, const char *output, struct error *err)
{
	struct rules *rules = &settings->recipe.rules;

	rules->spool.folder = clones_from_spool(settings) ? output : NULL;
	rules->spool.goes_above_source = rules->is_for_mount;
	return rules->twins.folder ? settle_twins(settings, output, err) : 0;
}

static const char elsewhere[] = "that folder is on another filesystem than the output";

static const char *why_nothing_is_shared(const struct settings *settings, const struct plan *plan,
					 const char *output)
{
	const struct twin_rule *twins = &settings->recipe.rules.twins;
	struct stat st;

	if (settings->save.compression.compressor)
		return "compressed data cannot share blocks";
	if (settings->save.copy.reflink == REFLINK_NEVER)
		return "--reflink=never forbids sharing";
	if (settings->layout.align < NEWC_ALIGN)
		return "--align 0 leaves no file on a block";
	if (!output)
		return "the output is not a file";
	if (folder_refuses_clones(output))
		return "the output's filesystem cannot share blocks, as XFS and Btrfs can";
	/* The output's filesystem may yet be mounted below the folder, as /usr may be. */
	if (plan && plan->found_bytes == 0 && stat(twins->folder, &st) == 0 &&
	    !filesystem_holds(&twins->filesystem, twins->folder, &st))
		return elsewhere;
	return NULL;
}

int places_judge_twins(const struct settings *settings, const struct plan *plan,
		       const struct target *target, const char *output, struct error *err)
{
	const char *twins = settings->recipe.rules.twins.folder;
	const char *reason = twins ? why_nothing_is_shared(settings, plan, output) : NULL;

	if (reason == elsewhere && settings->stage.only_if_smaller)
		return error_set(err, -EXDEV,
				 "%s: not staged, since it is on another filesystem than %s",
				 target->label, twins);
	if (reason && settings->stage.only_if_smaller)
		return error_set(err, -EOPNOTSUPP, "%s: not staged, since %s", target->label,
				 reason);
	if (reason && plan)
		say_warning("--share-with saves no space, since %s", reason);
	return 0;
}
