/* verify. The problems that it finds are its output, so they go to stdout. */
#include "cli/cli.h"
#include "cli/print.h"
#include "cli/terminal.h"

static void tell_text(void *context, const struct diagnostic *diagnostic)
{
	if (diagnostic->severity == SEVERITY_ERROR)
		put_line("%s", diagnostic->message);
	else
		diagnostics_add(terminal_sink(), diagnostic);
}

/* Errors are printed as they come, so the warnings have to wait. */
struct json_report {
	struct diagnostics *sink;
	FILE *waiting;
};

static void tell_json(void *context, const struct diagnostic *diagnostic)
{
	const struct json_report *report = context;
	FILE *out = diagnostic->severity == SEVERITY_ERROR ? stdout : report->waiting;

	if (diagnostic->severity == SEVERITY_NOTE)
		return;
	if (report->sink->counts[diagnostic->severity] > 1)
		fputs(", ", out);
	diagnostic_put_json(out, diagnostic);
}

static int verify_as_json(const struct request *request, struct diagnostics *sink,
			  struct error *err)
{
	AUTO_FREE char *warnings = NULL;
	size_t size;
	struct json_report report = { .sink = sink, .waiting = open_memstream(&warnings, &size) };
	bool is_whole;
	int r;

	if (!report.waiting)
		return error_memory(err);
	*sink = (struct diagnostics){ .tell = tell_json, .context = &report };
	fputs("{\"errors\": [", stdout);
	r = job_verify(request, &(struct env){ .diagnostics = sink }, err);
	is_whole = !(ferror(report.waiting) | fclose(report.waiting));
	if (r == 0 && !is_whole)
		r = error_memory(err);
	if (r < 0) {
		struct diagnostic failure = diagnostic_of(err);

		diagnostics_add(sink, &failure);
	}
	printf("], \"warnings\": [%s]}\n", is_whole ? warnings : "");
	sink->context = NULL;
	return r;
}

int command_verify(const struct line *line)
{
	const struct request *request = &line->request;
	struct diagnostics sink = { .tell = tell_text };
	AUTO(error) struct error err = { 0 };
	int r = line->json ? verify_as_json(request, &sink, &err)
			   : job_verify(request, &(struct env){ .diagnostics = &sink }, &err);
	size_t errors = sink.counts[SEVERITY_ERROR];

	if (r == 0 && errors > 0)
		r = error_set(&err, -EBADMSG, "%s: %zu problem%s", request->archive, errors,
			      errors == 1 ? "" : "s");
	if (r == 0 && request->save.strict)
		r = diagnostics_refuse_warnings(&sink, request->archive, "", &err);
	if (r == 0 && !line->json)
		put_line("%s: the kernel unpacks it whole%s", request->archive,
			 request->sources.count + request->rules.wants.count > 0
				 ? ", and it matches the sources"
				 : "");
	return exit_with(line->command, r, &err);
}
