/*
 * The diagnostics in status.json: the warnings about the sources, and what verify would say of the
 * archive. That takes a pass over the image, so it waits until someone asks, and is then kept.
 */
#include "base/threads.h"
#include "check/check.h"
#include "mount/server.h"
#include "plan/warnings.h"

struct printer {
	FILE *out;
	struct table about; /* the hashes of the codes and names that the plan has told of */
	size_t count;
};

static uint64_t subject_of(const struct diagnostic *diagnostic)
{
	return hash_string(diagnostic->name, hash_string(diagnostic->code, 0));
}

static void put(struct printer *printer, const struct diagnostic *diagnostic)
{
	fputs(printer->count++ > 0 ? ",\n    " : "\n    ", printer->out);
	diagnostic_put_json(printer->out, diagnostic);
}

static void put_of_plan(void *context, const struct diagnostic *diagnostic)
{
	struct printer *printer = context;

	set_add(&printer->about, subject_of(diagnostic));
	put(printer, diagnostic);
}

static void note_dropped(struct diagnostics *sink, size_t dropped)
{
	if (dropped > 0)
		diagnose_warning(sink, "more-warnings", "", "there are %zu more warnings", dropped);
}

/* A huge tree is seldom one to boot, and this spares building a second model of it. */
static bool may_have_init(const struct plan *plan)
{
	array_each(part, &plan->parts)
		if (part->kind == PART_FORWARDED)
			return true;
	array_each(entry, &plan->entries)
		if (!*entry->parent && strcmp(entry->node->name, "init") == 0)
			return true;
	return plan->is_host_half && may_have_init(plan->common);
}

/* Returns whether the findings are worth keeping. A source may have changed meanwhile. */
static bool check_generation(const struct generation *generation, struct diagnostics *findings)
{
	struct cpio_input input = image_as_input(generation_image(generation));
	AUTO(check) struct check check = { .diagnostics = findings };
	AUTO(error) struct error err = { 0 };
	struct diagnostic failure;

	if (!may_have_init(generation->layout->plan)) {
		check_note_no_init(findings, "/init");
		return true;
	}
	if (check_image(&check, &input, &err) == 0)
		return true;
	failure = diagnostic_of(&err);
	diagnostics_add(findings, &failure);
	return err.code == -EBADMSG;
}

static void put_findings(struct printer *printer, const struct diagnostics *findings)
{
	array_each(finding, &findings->kept)
		if (!set_has(&printer->about, subject_of(finding)))
			put(printer, finding);
	note_dropped(&(struct diagnostics){ .tell = put_of_plan, .context = printer },
		     findings->dropped);
}

static bool put_if_kept(struct printer *printer, struct host *host, uint64_t generation)
{
	LOCKED(&host->lock);

	if (host->checked == generation)
		put_findings(printer, &host->findings);
	return host->checked == generation;
}

static void put_checked(struct printer *printer, struct host *host,
			const struct generation *generation)
{
	AUTO(diagnostics) struct diagnostics findings = { .keeps = true };
	bool is_lasting = check_generation(generation, &findings);
	LOCKED(&host->lock);

	put_findings(printer, &findings);
	if (!is_lasting || host->checked > generation->number)
		return;
	diagnostics_cleanup(&host->findings);
	host->findings = (struct diagnostics){ .keeps = true };
	diagnostics_add_all(&host->findings, &findings);
	host->checked = generation->number;
}

char *findings_render(struct host *host, const struct live_status *status)
{
	char *text = NULL;
	size_t size;
	struct printer printer = { .out = open_memstream(&text, &size) };
	struct diagnostics sink = { .tell = put_of_plan, .context = &printer };
	struct diagnostic failure;

	if (!printer.out)
		return NULL;
	if (status->current) {
		if (status->plan->is_host_half)
			plan_warn_fully(status->plan->common, &sink);
		plan_warn_fully(status->plan, &sink);
		note_dropped(&sink, sink.dropped);
		if (!put_if_kept(&printer, host, status->current->number))
			put_checked(&printer, host, status->current);
	} else if (status->error.code != 0) {
		failure = diagnostic_of(&status->error);
		put(&printer, &failure);
	}
	fputs(printer.count > 0 ? "\n  " : "", printer.out);
	table_cleanup(&printer.about);
	if (ferror(printer.out) | fclose(printer.out))
		free(TAKE(text));
	return text;
}
