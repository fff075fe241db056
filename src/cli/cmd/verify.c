#include "tree/read.h"

#include "base/text.h"
#include "cli/build.h"
#include "cli/commands.h"
#include "cli/places.h"
#include "image/resolve.h"

/* Errors are printed as they come, so the warnings have to wait. */
struct json_report {
	size_t errors, warnings;
	FILE *waiting;
	char *text;
	size_t size;
};

static void tell_text(void *context, const struct finding *finding)
{
	(finding->is_error ? put_line : say_warning)("%s", finding->message);
}

static void tell_json(void *context, const struct finding *finding)
{
	struct json_report *report = context;
	size_t *count = finding->is_error ? &report->errors : &report->warnings;
	FILE *out = finding->is_error ? stdout : report->waiting;

	fprintf(out, "%s{\"name\": ", (*count)++ > 0 ? ", " : "");
	text_put_json(out, finding->name);
	fputs(", \"message\": ", out);
	text_put_json(out, finding->message);
	fputc('}', out);
}

static int compare_with_sources(struct settings *settings, const struct unpacked *actual,
				struct findings *findings, struct error *err)
{
	AUTO(build) struct build build = BUILD_INIT;
	AUTO(unpacked) struct unpacked expected;
	struct resolved archive;
	int r = resolve_path(settings->operands.items[0], NULL, &archive) == 0
			? recipe_leave_out(&settings->recipe, archive.path, err)
			: 0;

	unpacked_init(&expected);
	if (r == 0)
		r = places_settle(settings, NULL, err);
	if (r == 0)
		r = build_add_sources(settings, 1, err);
	if (r != 0)
		return r;
	build.has_warned = true;
	r = build_plan(&build, settings, err);
	if (r == 0)
		r = verify_unpack(&build.input, true, &expected, &(struct findings){ 0 }, err);
	if (r < 0)
		return r;
	verify_compare(actual, &expected, findings);
	verify_sources(build.layout->plan, findings);
	return 0;
}

static bool has_sources(const struct settings *settings)
{
	return settings->operands.count > 1 || settings->recipe.wants.count > 0;
}

static int verify(struct settings *settings, struct findings *findings, struct error *err)
{
	const char *path = settings->operands.items[0];
	AUTO(build) struct build archive = BUILD_INIT;
	AUTO(unpacked) struct unpacked unpacked;
	enum format format;
	int r = build_open(&archive, path, &format, err);

	unpacked_init(&unpacked);
	if (r < 0)
		return r;
	if (format == FORMAT_TAR || format == FORMAT_COMPRESSED_TAR)
		return error_set(
			err, -EMEDIUMTYPE,
			"%s: is a tar, which the kernel does not read; convert it with vcpio write",
			path);
	r = verify_unpack(&archive.input, true, &unpacked, findings, err);
	if (r == 0)
		r = verify_init(&archive.input, &unpacked, findings, err);
	if (r == 0)
		r = verify_scripts(&archive.input, &unpacked, true, findings, err);
	if (r < 0)
		return error_context(err, r, "%s", path);
	return has_sources(settings) ? compare_with_sources(settings, &unpacked, findings, err) : 0;
}

static int judge(const struct settings *settings, size_t errors, size_t warnings, struct error *err)
{
	const char *path = settings->operands.items[0];

	if (errors > 0)
		return error_set(err, -EBADMSG, "%s: %zu problem%s", path, errors,
				 errors == 1 ? "" : "s");
	if (settings->strict && warnings > 0)
		return error_set(err, -EBADMSG, "%s: %zu warning%s, and --strict allows none", path,
				 warnings, warnings == 1 ? "" : "s");
	return 0;
}

static int verify_as_text(struct settings *settings, struct error *err)
{
	struct findings findings = { .tell = tell_text };
	int r = verify(settings, &findings, err);

	if (r == 0)
		r = judge(settings, findings.errors, warnings_said(), err);
	if (r == 0)
		put_line("%s: the kernel unpacks it whole%s", settings->operands.items[0],
			 has_sources(settings) ? ", and it matches the sources" : "");
	return r;
}

static int verify_as_json(struct settings *settings, struct error *err)
{
	struct json_report report = { 0 };
	struct findings findings = { .tell = tell_json, .context = &report };
	bool is_whole;
	int r;

	report.waiting = open_memstream(&report.text, &report.size);
	if (!report.waiting)
		return error_memory(err);
	fputs("{\"errors\": [", stdout);
	r = verify(settings, &findings, err);
	is_whole = !ferror(report.waiting);
	is_whole &= fclose(report.waiting) == 0;
	if (r == 0 && !is_whole)
		r = error_memory(err);
	if (r < 0)
		findings_fail(&findings, "", "%s", error_message(err));
	printf("], \"warnings\": [%s]}\n", is_whole ? report.text : "");
	free(report.text);
	return r < 0 ? r : judge(settings, report.errors, report.warnings, err);
}

int command_verify(struct settings *settings)
{
	AUTO(error) struct error err = { 0 };
	int r = (settings->json ? verify_as_json : verify_as_text)(settings, &err);

	return exit_with(r, &err);
}
