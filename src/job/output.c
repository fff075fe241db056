#include "job/output.h"

#include <stdarg.h>

#include "base/text.h"
#include "tree/inputs.h"

void outcome_cleanup(struct outcome *outcome)
{
	stage_outcome_cleanup(&outcome->stage);
	free(outcome->label);
	free(outcome->private_file);
	free(outcome->twins);
	free(outcome->objection);
}

void output_cleanup(struct output *output)
{
	turn_cleanup(&output->turn);
	depfile_cleanup(&output->depfile);
	free(output->folder);
	target_cleanup(&output->target);
	builder_cleanup(&output->builder);
}

static int find_target(struct output *output, const char *path, struct error *err)
{
	return (output->builder.request->stages ? target_find_file
						: target_open)(path, &output->target, err);
}

/* Any other file stays a source, and so comes to light as a clash. */
static int leave_out(struct output *output, enum claim_kind kind, const char *path,
		     const char *suffix, struct error *err)
{
	AUTO_FREE char *whole = text_join(path, suffix), *folder = path_folder(path);
	AUTO_FREE char *turn = folder ? path_join(folder, TURN_NAME) : NULL;

	if (!whole || !turn)
		return error_memory(err);
	return recipe_leave_out(&output->builder.recipe, claim_is_spent(kind, whole) ? whole : turn,
				err);
}

/* What an earlier run has installed. If no entry can be planned, the stager is going to say why. */
static int leave_loader_files_out(struct output *output, const char *path, struct error *err)
{
	const struct loader_entry_request *request = &output->builder.request->stage.entry;
	AUTO(loader_entry) struct loader_entry entry = LOADER_ENTRY_INIT;
	AUTO(error) struct error ignored = { 0 };
	struct stat given, installed;
	int r = loader_entry_plan(request, path, &entry, &ignored);

	if (r < 0 || entry.state == ENTRY_NONE)
		return 0;
	/* The file of --kernel is the user's own, wherever it lies. */
	if (entry.kernel.is_there && stat(request->kernel, &given) == 0 &&
	    stat(entry.kernel.path, &installed) == 0 &&
	    (given.st_dev != installed.st_dev || given.st_ino != installed.st_ino))
		r = recipe_leave_out(&output->builder.recipe, entry.kernel.path, err);
	if (r == 0)
		r = leave_out(output, CLAIM_ENTRY, entry.fallback_path, "", err);
	return r < 0 ? r : leave_out(output, CLAIM_ENTRY, entry.path, "", err);
}

static int leave_outputs_out(struct output *output, const char *path, struct error *err)
{
	const struct request *request = output->builder.request;
	int r = leave_out(output, CLAIM_OUTPUT, path, "", err);

	if (r == 0 && request->stage.keeps_backup)
		r = leave_out(output, CLAIM_BACKUP, path, BACKUP_SUFFIX, err);
	if (r == 0 && request->stages)
		r = leave_out(output, CLAIM_INTERIM, path, INTERIM_SUFFIX, err);
	if (r == 0 && request->stage.entry.kernel)
		r = leave_loader_files_out(output, path, err);
	if (r == 0 && request->depfile)
		r = leave_out(output, CLAIM_DEPFILE, output->depfile.target.path, "", err);
	return r;
}

/* Standard output may be a file, and even one in a source folder. */
static int settle_in_folder(struct output *output, struct error *err)
{
	const struct target *target = &output->target;
	const char *path = target->path;
	char room[PATH_MAX];

	if (!path && S_ISREG(target->st.st_mode))
		path = realpath(path_of_fd(target->stream, NULL).text, room);
	if (!path)
		return 0;
	output->folder = path_folder(path);

	return output->folder ? leave_outputs_out(output, path, err) : error_memory(err);
}

int output_open(struct output *output, const struct request *request, const char *path,
		const struct env *env, struct outcome *outcome, struct error *err)
{
	int r = builder_init(&output->builder, request, env, err);

	output->outcome = outcome;
	output->save = request->save;
	output->save.copy.proceed = env->proceed;
	output->save.copy.context = env->context;
	output->save.diagnostics = env->diagnostics;
	output->save.insists_on_mode = !request->save.mode.keeps_old;
	output->save.is_backdated = request->depfile != NULL;
	if (r == 0)
		r = find_target(output, path, err);
	if (r == 0 && request->depfile)
		r = depfile_open(&output->depfile, request->depfile, &output->target, err);
	if (r < 0)
		return r;
	outcome->label = strdup(output->target.label);
	if (!outcome->label)
		return error_memory(err);
	if ((request->save.mode.is_given || request->save.mode.has_group) && !output->target.path &&
	    !S_ISREG(output->target.st.st_mode))
		return error_coded(err, -EINVAL, CODE_USAGE, "%s needs a file, which %s is not",
				   request->save.mode.is_given ? "--mode" : "--group",
				   outcome->label);
	return settle_in_folder(output, err);
}

int output_take_turn(struct output *output, struct error *err)
{
	return output->save.dry_run
		       ? 0
		       : turn_take(&output->turn, output->target.path, !output->save.no_sync, err);
}

int output_refresh(struct output *output, struct error *err)
{
	const char *label = output->target.label;

	target_cleanup(&output->target);
	return target_find_file(label, &output->target, err);
}

static int claim_beside(const struct output *output, struct claims *claims, enum claim_kind kind,
			const char *suffix, struct error *err)
{
	AUTO_FREE char *path = text_join(output->target.path, suffix);

	return path ? claims_add(claims, kind, path, err) : error_memory(err);
}

int output_claim(const struct output *output, struct claims *claims, struct error *err)
{
	const struct request *request = output->builder.request;
	const struct target *target = &output->target;
	int r = target->path
			? claims_add(claims, CLAIM_OUTPUT, target->path, err)
			: claims_add_file(claims, CLAIM_STREAM, target->label, &target->st, err);

	if (r == 0 && request->stage.keeps_backup)
		r = claim_beside(output, claims, CLAIM_BACKUP, BACKUP_SUFFIX, err);
	if (r == 0 && request->stage.entry.kernel)
		r = claim_beside(output, claims, CLAIM_INTERIM, INTERIM_SUFFIX, err);
	if (r == 0 && request->depfile)
		r = claims_add(claims, CLAIM_DEPFILE, output->depfile.target.path, err);
	return r;
}

int output_check(struct output *output, struct claims *claims, const struct tree *tree,
		 struct error *err)
{
	const struct stage_options *stage = &output->builder.request->stage;
	bool replaces_any = false;
	struct stat st;
	int r = 0;

	array_each(file, &claims->files)
		replaces_any |= file->ino != 0;
	if (stage->entry.kernel && stat(stage->entry.kernel, &st) == 0)
		claims_note_read(claims, &st, ROLE_KERNEL);
	array_each(path, &stage->replaced)
		if (stat(*path, &st) == 0)
			claims_note_read(claims, &st, ROLE_REPLACED);
	if (tree && replaces_any)
		r = tree_find_roles(tree, claims->files.items, claims->files.count, err);
	if (r == 0)
		r = claims_check(claims, err);
	if (r <= 0)
		return r;
	output->is_in_place = true;
	return output_take_turn(output, err);
}

int output_confirm(const struct output *output, bool commits, struct turn *turn, struct error *err)
{
	AUTO(error) struct error ignored = { 0 };
	const struct target *target = &output->target;
	struct stamp before = stamp_of(&target->st), now;
	struct stat st;

	/* Where the turn cannot be had, a run in place fails, so there is none to wait for. */
	if (commits && !output->turn.is_taken && !output->save.dry_run)
		turn_take(turn, target->path, !output->save.no_sync, &ignored);
	if (!output->is_in_place)
		return 0;
	if (lstat(target->path, &st) < 0)
		return error_changed(err, target->label);
	now = stamp_of(&st);
	return target->exists && stamp_equal(&before, &now) ? 0 : error_changed(err, target->label);
}

int output_write(struct output *output, const struct image *image, struct error *err)
{
	AUTO(prepared) struct prepared prepared = PREPARED_INIT;
	AUTO(turn) struct turn turn = { 0 };
	struct outcome *outcome = output->outcome;
	int r;

	if (!output->target.path) {
		r = image_stream(image, &output->target, &output->save, &outcome->report, err);
		outcome->state = r == 0 ? OUTCOME_SAVED : OUTCOME_REFUSED;
		return r;
	}
	r = image_prepare(image, &output->target, &output->save, &prepared, err);
	if (r == 0)
		r = output_confirm(output, prepared.file != NULL, &turn, err);
	if (r < 0)
		return r;
	outcome->report = prepared.report;
	if (!prepared.file) {
		outcome->state = OUTCOME_UNCHANGED;
		return 0;
	}
	r = publish_commit(prepared.file, err);
	if (prepared.file->placing != PLACED_NOT)
		outcome->state = r == 0 ? OUTCOME_SAVED : OUTCOME_SAVED_NOT_FLUSHED;
	return r;
}

int output_object(struct output *output, int result, const char *code, struct error *err,
		  const char *format, ...)
{
	va_list args;
	char *reason;
	int length;

	va_start(args, format);
	length = vasprintf(&reason, format, args);
	va_end(args);
	if (length < 0)
		return error_memory(err);
	free(output->outcome->objection);
	output->outcome->objection = reason;
	return error_coded(err, result, code, "%s: not staged, since %s", output->target.label,
			   reason);
}
