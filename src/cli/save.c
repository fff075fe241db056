/* write, stage, cp and restage, and their reports. */
#include <inttypes.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/print.h"
#include "cli/terminal.h"

/* The exit status of restage if the images stay as they are. */
#define EXIT_LEFT_ALONE 3

static const char *const stage_files[STAGE_FILES] = { "backup", "kernel", "entry", "fallback" };

static const char *json_bool(bool value)
{
	return value ? "true" : "false";
}

static uint64_t space_needed(const struct report *report, const struct stage_outcome *outcome)
{
	uint64_t bytes = report->written + report->spooled + outcome->interim_bytes;

	for (size_t i = 0; i < STAGE_FILES; i++)
		bytes += outcome->files[i].report.written;
	return bytes;
}

static void put_report_json(const struct request *request, const struct outcome *outcome)
{
	const struct report *report = &outcome->report;
	const struct stage_outcome *stage = &outcome->stage;

	printf(", \"size\": %" PRIu64 ", \"entries\": %" PRIu64
	       ", \"unchanged\": %s, \"hole_bytes\": %" PRIu64 ", ",
	       report->size, report->entries, json_bool(report->unchanged), report->holes);
	report_put_sharing_json(report);
	json_put_member("private_file", outcome->private_file);
	if (report->has_space)
		printf(", \"found_bytes\": %" PRIu64 ", \"exclusive_bytes_before\": %" PRIu64
		       ", \"exclusive_bytes\": %" PRIu64,
		       outcome->found_bytes, report->exclusive_before, report->exclusive);
	if (!request->stages)
		return;
	printf(", \"dry_run\": %s, \"flushed\": %s, \"needed_bytes\": %" PRIu64,
	       json_bool(request->save.dry_run), json_bool(stage->flushed),
	       space_needed(report, stage));
	for (size_t i = 0; i < STAGE_FILES; i++) {
		if (!stage->files[i].path)
			continue;
		printf(", \"%s\": {\"path\": ", stage_files[i]);
		text_put_json(stdout, stage->files[i].path);
		printf(", \"unchanged\": %s}", json_bool(stage->files[i].report.unchanged));
	}
	fputs(", \"removed\": [", stdout);
	array_each(path, &stage->removed) {
		fputs(path == stage->removed.items ? "" : ", ", stdout);
		text_put_json(stdout, *path);
	}
	putchar(']');
}

/* `obstacle` is that of restage, or NULL. `failure` is NULL if the job has succeeded. */
static void put_json(const struct request *request, const struct outcome *outcome,
		     const struct diagnostic *obstacle, const struct error *failure)
{
	static const char *const states[] = {
		[OUTCOME_REFUSED] = "refused",
		[OUTCOME_SAVED] = "saved",
		[OUTCOME_UNCHANGED] = "unchanged",
		[OUTCOME_SAVED_NOT_FLUSHED] = "saved-not-flushed",
	};
	const char *separator = "";

	printf("{\"outcome\": \"%s\"", states[outcome->state]);
	json_put_member("path", outcome->label ?: request->output);
	if (outcome->state != OUTCOME_REFUSED)
		put_report_json(request, outcome);
	fputs(", \"diagnostics\": [", stdout);
	array_each(diagnostic, &terminal_sink()->kept) {
		fputs(separator, stdout);
		diagnostic_put_json(stdout, diagnostic);
		separator = ", ";
	}
	if (obstacle) {
		fputs(separator, stdout);
		diagnostic_put_json(stdout, obstacle);
		separator = ", ";
	}
	if (failure) {
		struct diagnostic last = diagnostic_of(failure);

		fputs(separator, stdout);
		diagnostic_put_json(stdout, &last);
	}
	puts("]}");
}

static void put_stage(const struct report *report, const struct stage_outcome *outcome,
		      bool dry_run)
{
	for (size_t i = 0; i < STAGE_FILES; i++) {
		if (!outcome->files[i].path)
			continue;
		text_put_escaped(stderr, outcome->files[i].path);
		fprintf(stderr, ": %s %s\n", stage_files[i],
			outcome->files[i].report.unchanged ? "unchanged"
			: dry_run                          ? "would be written"
							   : "written");
	}
	array_each(path, &outcome->removed) {
		text_put_escaped(stderr, *path);
		fprintf(stderr, ": %s\n", dry_run ? "would be removed" : "removed");
	}
	if (outcome->flushed)
		fprintf(stderr, "journal %s by freeze and thaw\n",
			dry_run ? "would be flushed" : "flushed");
	if (!dry_run)
		return;
	fprintf(stderr, "dry run: nothing was changed; %s of free space is needed",
		text_of_size(space_needed(report, outcome)).text);
	if (outcome->room < space_needed(report, outcome))
		fprintf(stderr, ", but there is only %s", text_of_size(outcome->room).text);
	fputc('\n', stderr);
}

static void put_space(const struct outcome *outcome, bool dry_run)
{
	const struct report *report = &outcome->report;

	text_put_escaped(stderr, outcome->label);
	fprintf(stderr, ": %s %s of its own", dry_run ? "would take" : "takes",
		text_of_size(report->exclusive).text);
	if (report->exclusive_before > 0 && !report->unchanged)
		fprintf(stderr, ", where the old file took %s",
			text_of_size(report->exclusive_before).text);
	if (outcome->twins) {
		fprintf(stderr, "; %s found under ", text_of_size(outcome->found_bytes).text);
		text_put_escaped(stderr, outcome->twins);
	}
	fputc('\n', stderr);
}

static void put_sharing(const char *label, const struct report *report, bool dry_run)
{
	text_put_escaped(stderr, label);
	fprintf(stderr, ": %s", text_of_size(report->size).text);
	if (report->entries > 0)
		fprintf(stderr, ", %" PRIu64 " entr%s", report->entries,
			report->entries == 1 ? "y" : "ies");
	if (report->unchanged) {
		fputs(": unchanged\n", stderr);
		report_put_reasons(stderr, report);
		return;
	}
	fprintf(stderr, ": %s%s shared, ", dry_run ? "would have " : "",
		text_of_size(report->shared).text);
	if (report->spooled > 0)
		fprintf(stderr, "%s of that only with a temporary file, ",
			text_of_size(report->spooled).text);
	if (report->holes > 0)
		fprintf(stderr, "%s of holes, ", text_of_size(report->holes).text);
	fprintf(stderr, "%s written\n", text_of_size(report->written).text);
	report_put_reasons(stderr, report);
}

static bool is_standard_output(const char *path)
{
	struct stat named, out;

	if (!path)
		return false;
	return strcmp(path, "-") == 0 ||
	       (stat(path, &named) == 0 && fstat(STDOUT_FILENO, &out) == 0 &&
		named.st_dev == out.st_dev && named.st_ino == out.st_ino && !S_ISCHR(out.st_mode));
}

void report_refusal(const struct line *line, const struct error *err)
{
	if (line->json && !is_standard_output(line->request.output))
		put_json(&line->request, &(struct outcome){ 0 }, NULL, err);
}

static int check_standard_output(const struct line *line, struct error *err)
{
	const struct request *request = &line->request;

	if (!is_standard_output(request->output))
		return 0;
	if (request->depfile)
		return error_coded(err, -EINVAL, CODE_USAGE,
				   "--depfile needs an archive with a name");
	if (line->json)
		return error_coded(err, -EINVAL, CODE_USAGE,
				   "--json and the archive cannot both go to standard output");
	if (isatty(STDOUT_FILENO))
		return error_coded(
			err, -EINVAL, CODE_USAGE,
			"standard output is a terminal, which is no place for an archive");
	return 0;
}

int command_save(const struct line *line)
{
	const struct request *request = &line->request;
	struct env env = terminal_env_for_saving(line->quiet);
	AUTO(outcome) struct outcome outcome = { 0 };
	AUTO(error) struct error err = { 0 };
	int r = check_standard_output(line, &err);

	if (r < 0)
		return exit_with(line->command, r, &err);
	r = (request->archive ? job_copy : job_save)(request, &env, &outcome, &err);
	progress_erase();
	if (line->json)
		put_json(request, &outcome, NULL, r < 0 ? &err : NULL);
	if (r < 0 || line->json || line->quiet)
		return exit_with(line->command, r, &err);
	if (outcome.report.has_space)
		put_space(&outcome, request->save.dry_run);
	put_sharing(outcome.label, &outcome.report, request->save.dry_run);
	if (outcome.keeps_mode)
		fputs("The archive is private, because the earlier file's mode was kept; --mode "
		      "changes it\n",
		      stderr);
	else if (outcome.private_file)
		privacy_put(stderr, outcome.private_file);
	if (request->stages)
		put_stage(&outcome.report, &outcome.stage, request->save.dry_run);
	return exit_with(line->command, r, &err);
}

int command_restage(const struct line *line)
{
	const struct request *request = &line->request;
	const char *label = line->label ?: request->output;
	struct env env = terminal_env_for_saving(line->quiet);
	struct restage_outcome result = { 0 };
	AUTO(error) struct error err = { 0 };
	int r = request->output ? job_restage(request, &line->restage, &env, &result, &err)
				: error_coded(&err, -EINVAL, CODE_USAGE, "expected -o FILE");
	AUTO(outcome) struct outcome outcome = result.outcome;
	AUTO_FREE char *obstacle = result.obstacle;
	struct diagnostic note = { .severity = SEVERITY_NOTE,
				   .code = result.obstacle_code,
				   .name = "",
				   .message = obstacle };
	bool is_left = outcome.state == OUTCOME_REFUSED, dry_run = request->save.dry_run;
	const char *done = dry_run ? "would be packed" : "is packed";

	if (line->restage.overlays.count > 0)
		done = dry_run ? "would get the overlays" : "has the overlays";
	progress_erase();
	if (line->json)
		put_json(request, &outcome, obstacle ? &note : NULL, r < 0 ? &err : NULL);
	if (r == 0 && result.is_shared && !line->json && !line->quiet) {
		fputs("vcpio: ", stderr);
		put_space(&outcome, dry_run);
	} else if (r == 0 && is_left && !line->quiet) {
		say("%s: %s%s", label, obstacle ? "is not shared: " : "stays as it is, since ",
		    obstacle ?: "there is no --share and no --overlay");
	} else if (r == 0 && !result.is_shared && !line->quiet) {
		say("%s: %s%s%s", label, done, obstacle ? ", but is not shared: " : "",
		    obstacle ?: "");
	}
	return exit_with(line->command, r, &err) ?: is_left ? EXIT_LEFT_ALONE : EXIT_SUCCESS;
}
