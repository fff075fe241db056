/* The report of write, cp and stage. */
#include <inttypes.h>

#include "base/text.h"
#include "cli/progress.h"
#include "cli/saving.h"

static const char *const stage_files[STAGE_FILES] = { "backup", "kernel", "entry" };

static const char *json_bool(bool value)
{
	return value ? "true" : "false";
}

/* The engine counts a large file once, in the piece where it begins. */
static uint64_t files_of(const struct report *report, enum reason reason)
{
	return MAX(report->not_shared[reason].files, reason != REASON_HEADERS);
}

void report_put_sharing_json(const struct report *report)
{
	const char *separator = "";

	printf("\"shared_bytes\": %" PRIu64 ", \"written_bytes\": %" PRIu64 ", \"not_shared\": [",
	       report->shared, report->written);
	for (enum reason reason = REASON_HEADERS; reason < REASON_COUNT; reason++) {
		if (report->not_shared[reason].bytes == 0)
			continue;
		printf("%s{\"reason\": \"%s\", \"files\": %" PRIu64 ", \"bytes\": %" PRIu64 "}",
		       separator, reason_key(reason), files_of(report, reason),
		       report->not_shared[reason].bytes);
		separator = ", ";
	}
	putchar(']');
	if (report->better_align)
		printf(", \"better_align\": %" PRIu64, report->better_align);
}

void report_put_reasons(FILE *out, const struct report *report)
{
	for (enum reason reason = REASON_HEADERS; reason < REASON_COUNT; reason++) {
		uint64_t bytes = report->not_shared[reason].bytes, files = files_of(report, reason);

		if (bytes == 0)
			continue;
		fprintf(out, "  %10s  %s", text_of_size(bytes).text, reason_text(reason));
		if (files > 0)
			fprintf(out, " (%" PRIu64 " file%s)", files, files == 1 ? "" : "s");
		fputc('\n', out);
	}
	if (report->better_align)
		fprintf(out,
			"With --align %" PRIu64
			", the size of this filesystem's blocks, it would share more.\n",
			report->better_align);
}

static uint64_t space_needed(const struct report *report, const struct stage_outcome *outcome)
{
	uint64_t bytes = report->written + report->spooled + outcome->interim_bytes;

	for (size_t i = 0; i < STAGE_FILES; i++)
		bytes += outcome->files[i].report.written;
	return bytes;
}

static void put_outcome_json(const struct report *report, const struct stage_outcome *outcome,
			     bool dry_run)
{
	printf(", \"dry_run\": %s, \"flushed\": %s, \"needed_bytes\": %" PRIu64, json_bool(dry_run),
	       json_bool(outcome->flushed), space_needed(report, outcome));
	for (size_t i = 0; i < STAGE_FILES; i++) {
		if (!outcome->files[i].path)
			continue;
		printf(", \"%s\": {\"path\": ", stage_files[i]);
		text_put_json(stdout, outcome->files[i].path);
		printf(", \"unchanged\": %s}", json_bool(outcome->files[i].report.unchanged));
	}
}

static uint64_t found_bytes(const struct settings *settings)
{
	return settings->save.layout ? settings->save.layout->plan->found_bytes : 0;
}

static void put_json(const struct settings *settings, const char *label,
		     const struct report *report, const struct stage_outcome *outcome)
{
	fputs("{\"path\": ", stdout);
	text_put_json(stdout, label);
	printf(", \"size\": %" PRIu64 ", \"entries\": %" PRIu64
	       ", \"unchanged\": %s, \"hole_bytes\": %" PRIu64 ", ",
	       report->size, report->entries, json_bool(report->unchanged), report->holes);
	report_put_sharing_json(report);
	if (report->has_space)
		printf(", \"found_bytes\": %" PRIu64 ", \"exclusive_bytes_before\": %" PRIu64
		       ", \"exclusive_bytes\": %" PRIu64,
		       found_bytes(settings), report->exclusive_before, report->exclusive);
	if (outcome)
		put_outcome_json(report, outcome, settings->save.dry_run);
	puts("}");
}

static void put_outcome(const struct report *report, const struct stage_outcome *outcome,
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

static void put_space(const struct settings *settings, const char *label,
		      const struct report *report)
{
	const char *twins = settings->recipe.rules.twins.folder;

	text_put_escaped(stderr, label);
	fprintf(stderr, ": %s %s of its own", settings->save.dry_run ? "would take" : "takes",
		text_of_size(report->exclusive).text);
	if (report->exclusive_before > 0 && !report->unchanged)
		fprintf(stderr, ", where the old file took %s",
			text_of_size(report->exclusive_before).text);
	if (twins) {
		fprintf(stderr, "; %s found under ", text_of_size(found_bytes(settings)).text);
		text_put_escaped(stderr, twins);
	}
	fputc('\n', stderr);
}

static void put_text(const char *label, const struct report *report, bool dry_run)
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
		fprintf(stderr, "%s of that only with the spool, ",
			text_of_size(report->spooled).text);
	if (report->holes > 0)
		fprintf(stderr, "%s of holes, ", text_of_size(report->holes).text);
	fprintf(stderr, "%s written\n", text_of_size(report->written).text);
	report_put_reasons(stderr, report);
}

void report_print(const struct settings *settings, const char *label, const struct report *report,
		  const struct stage_outcome *outcome)
{
	progress_erase();
	if (settings->json) {
		put_json(settings, label, report, outcome);
	} else if (!settings->quiet) {
		if (report->has_space)
			put_space(settings, label, report);
		put_text(label, report, settings->save.dry_run);
		if (outcome)
			put_outcome(report, outcome, settings->save.dry_run);
	}
}
