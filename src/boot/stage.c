#include "boot/stage.h"

#include <fcntl.h>
#include <string.h>

#include "base/text.h"
#include "boot/check.h"
#include "boot/grub.h"
#include "boot/stager.h"
#include "publish/durable.h"

static void stager_cleanup(struct stager *stager)
{
	staged_file_cleanup(&stager->interim_entry);
	staged_file_cleanup(&stager->interim);
	staged_file_cleanup(&stager->entry);
	staged_file_cleanup(&stager->kernel);
	staged_file_cleanup(&stager->backup);
	staged_file_cleanup(&stager->image);
	loader_entry_cleanup(&stager->loader_entry);
	free(stager->kernel_place.path);
	archive_cleanup(&stager->kernel_source);
	temporary_remove(&stager->turn, !stager->save->no_sync);
	fd_cleanup(&stager->turn_fd);
	fd_cleanup(&stager->folder);
	free(stager->folder_path);
}

void stage_outcome_cleanup(struct stage_outcome *outcome)
{
	for (size_t i = 0; i < STAGE_FILES; i++)
		free(TAKE(outcome->files[i].path));
}

static int enter_folder(struct stager *stager, const struct target *target)
{
	const struct stage_options *options = stager->options;
	char *path = stager->folder_path = path_folder(target->path);
	int r = path ? freeze_decide(path, options->freeze, stager->err)
		     : error_memory(stager->err);

	if (r < 0)
		return r;
	if (r > 0 && options->count_warnings && !freeze_is_permitted())
		return error_set(stager->err, -EPERM,
				 "%s: not staged: only root can flush its journal, and --strict "
				 "allows no warning of that; run as root, or use --freeze=never",
				 target->label);
	stager->folder = stager->turn.folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (stager->folder < 0)
		return error_errno(stager->err, "%s: cannot open its folder", target->label);
	stager->transaction = (struct transaction){ .label = path,
						    .folder = stager->folder,
						    .syncs = !stager->save->no_sync,
						    .freezes = r > 0,
						    .warn = stager->save->warn };
	return 0;
}

/* Two runs at once could pair the image of one with the kernel or the backup of the other. */
static int find_targets(struct stager *stager, const char *label)
{
	struct target *target = &stager->image.target;
	int r;

	if (!stager->save->dry_run &&
	    (stager->options->entry.kernel || stager->options->keeps_backup)) {
		stager->turn_fd = temporary_take_turn(&stager->turn);
		if (stager->turn_fd < 0)
			return error_cause(stager->err, stager->turn_fd,
					   "%s: cannot create or lock " TURN_NAME " beside it",
					   label);
	}
	r = target_find_file(label, target, stager->err);
	if (r < 0)
		return r;
	r = staged_file_find(&stager->interim, text_join(target->path, INTERIM_SUFFIX),
			     stager->err);
	if (r != -ENAMETOOLONG || stager->options->entry.kernel)
		return r;
	error_cleanup(stager->err);
	return 0;
}

static int plan_entry(struct stager *stager)
{
	const struct loader_entry_request *request = &stager->options->entry;
	const char *image = stager->image.target.path;
	char cut = cmdline_find_break(request->cmdline ?: "");
	int r = archive_open(request->kernel, &stager->kernel_source, stager->err);

	if (r == 0 && stager->kernel_source.image->size == 0)
		return error_set(stager->err, -ENODATA, "%s: is empty, so it is no kernel",
				 request->kernel);
	if (r == 0)
		r = kernel_choose_place(stager->kernel_source.image, path_name(request->kernel),
					image, &stager->kernel_place, stager->err);
	if (r < 0)
		return r;
	if (cut)
		stager->save->warn("--cmdline: GRUB would cut the line at the '%c'; %s", cut,
				   strchr("\"'", cut) ? "close that quote"
						      : "put that word in single quotes");
	return loader_entry_plan(request, image, path_name(stager->kernel_place.path),
				 &stager->loader_entry, stager->err);
}

/* The run that left it may not have flushed the entry that gave it up. */
static int clear_interim(struct stager *stager)
{
	const struct loader_entry *entry = &stager->loader_entry;
	struct target *interim = &stager->interim.target;
	int r;

	if (!stager->options->entry.kernel) {
		stager->save->warn(
			"%s: an interrupted stage has left this, and its entry may still "
			"boot it; stage with --kernel and --entry",
			interim->label);
		return 0;
	}
	if (entry->state == ENTRY_NONE || entry->state == ENTRY_UNREADABLE)
		return error_set(
			stager->err, -EBUSY,
			"%s: an interrupted stage has left this, and %s does not tell whether "
			"it is booted; give the same --entry, or remove it",
			interim->label, entry->path);
	if (stager->save->dry_run)
		return 0;
	r = transaction_flush(&stager->transaction, stager->err);
	if (r == 0 && entry->state != ENTRY_INTERIM)
		interim->exists = durable_remove(stager->folder, path_name(interim->path),
						 !stager->save->no_sync) < 0;
	stager->transaction.is_flushed = false;
	return r;
}

int stage_image(const struct image *image, const struct target *target,
		const struct save_options *save, const struct stage_options *options,
		struct report *report, struct stage_outcome *outcome, struct error *err)
{
	AUTO(stager)
	struct stager stager = { .source = image,
				 .save = save,
				 .options = options,
				 .outcome = outcome,
				 .err = err,
				 .folder = -1,
				 .turn_fd = -1,
				 .kernel_source = ARCHIVE_INIT,
				 .image = STAGED_FILE_INIT,
				 .backup = STAGED_FILE_INIT,
				 .kernel = STAGED_FILE_INIT,
				 .entry = STAGED_FILE_INIT,
				 .interim = STAGED_FILE_INIT,
				 .interim_entry = STAGED_FILE_INIT };
	int r = enter_folder(&stager, target);

	if (r == 0)
		r = find_targets(&stager, target->label);
	if (r == 0 && options->entry.kernel)
		r = plan_entry(&stager);
	if (r == 0 && stager.interim.target.exists)
		r = clear_interim(&stager);
	if (r == 0)
		r = stager_prepare(&stager);
	if (r == 0 && !save->dry_run)
		r = stager_commit(&stager);
	if (r == 0 && options->entry.kernel)
		grub_note_unread_entries(options->entry.folder, options->note);
	*report = stager.image.prepared.report;
	outcome->room = stager.image.prepared.room;
	outcome->flushed = stager.transaction.freezes;
	return r < 0 ? r : stage_check_warnings(target->label, options, "is staged, but with", err);
}
