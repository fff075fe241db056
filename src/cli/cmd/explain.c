#include <inttypes.h>
#include <langinfo.h>
#include <locale.h>
#include <string.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/progress.h"
#include "cli/saving.h"
#include "copy/survey.h"
#include "job/breakdown.h"

#define BAR_WIDTH 20

struct explanation {
	uint64_t size;
	struct breakdown breakdown;
	struct report sharing;
	bool is_on_disk;
	struct space space; /* if so */
};

static void explanation_cleanup(struct explanation *explanation)
{
	breakdown_cleanup(&explanation->breakdown);
}

static uint64_t padding_of(const struct explanation *explanation)
{
	const struct breakdown *breakdown = &explanation->breakdown;

	return explanation->size - breakdown->data - breakdown->headers - breakdown->compressed -
	       breakdown->bootconfig;
}

static void put_ranking_json(const char *key, const struct ranking *ranking)
{
	printf(", \"%s\": [", key);
	for (size_t i = 0; i < ranking->count; i++) {
		printf("%s{\"name\": ", i > 0 ? ", " : "");
		text_put_json(stdout, ranking->weights[i].name);
		printf(", \"bytes\": %" PRIu64 "}", ranking->weights[i].bytes);
	}
	putchar(']');
}

static void put_json(const struct explanation *explanation)
{
	const struct breakdown *breakdown = &explanation->breakdown;

	printf("{\"size\": %" PRIu64 ", \"entries\": %" PRIu64 ", \"data_bytes\": %" PRIu64
	       ", \"header_bytes\": %" PRIu64 ", \"padding_bytes\": %" PRIu64
	       ", \"compressed_bytes\": %" PRIu64 ", \"bootconfig_bytes\": %" PRIu64
	       ", \"unpacked_bytes\": %" PRIu64 ", ",
	       explanation->size, breakdown->entries, breakdown->data, breakdown->headers,
	       padding_of(explanation), breakdown->compressed, breakdown->bootconfig,
	       breakdown->content);
	report_put_sharing_json(&explanation->sharing);
	if (explanation->is_on_disk)
		printf(", \"shared_bytes_now\": %" PRIu64 ", \"exclusive_bytes\": %" PRIu64,
		       explanation->space.shared, explanation->space.exclusive);
	put_ranking_json("largest_files", &breakdown->files);
	put_ranking_json("largest_folders", &breakdown->folders);
	puts("}");
}

static void put_row(const char *name, uint64_t bytes, uint64_t of)
{
	bool has_blocks = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;

	if (bytes == 0)
		return;
	printf("  %10s  ", text_of_size(bytes).text);
	bar_put(stdout, (double)bytes / (double)of, BAR_WIDTH, has_blocks ? "\u2588" : "#",
		has_blocks ? "\u00b7" : ".");
	put_line("  %s", name);
}

static void put_ranking(const char *title, const struct ranking *ranking)
{
	if (ranking->count > 0)
		printf("\n%s\n", title);
	for (size_t i = 0; i < ranking->count; i++)
		put_row(ranking->weights[i].name, ranking->weights[i].bytes,
			ranking->weights[0].bytes);
}

static void put_text(const struct explanation *explanation)
{
	const struct breakdown *breakdown = &explanation->breakdown;
	uint64_t size = explanation->size;

	setlocale(LC_CTYPE, "");
	printf("%s in %" PRIu64 " entries, with %s of files once unpacked\n",
	       text_of_size(size).text, breakdown->entries, text_of_size(breakdown->content).text);
	put_row("data", breakdown->data, size);
	put_row("compressed segments", breakdown->compressed, size);
	put_row("headers", breakdown->headers, size);
	put_row("padding", padding_of(explanation), size);
	put_row("bootconfig", breakdown->bootconfig, size);
	if (explanation->is_on_disk)
		printf("\nThe file now shares %s with others, and takes %s of its own\n",
		       text_of_size(explanation->space.shared).text,
		       text_of_size(explanation->space.exclusive).text);
	printf("\nA copy on the sources' filesystem shares %s, and writes %s\n",
	       text_of_size(explanation->sharing.shared).text,
	       text_of_size(explanation->sharing.written).text);
	report_put_reasons(stdout, &explanation->sharing);
	if (explanation->sharing.spooled > 0)
		printf("It shares %s only with the spool, which saves nothing.\n",
		       text_of_size(explanation->sharing.spooled).text);
	put_ranking("Largest files", &breakdown->files);
	put_ranking("Largest folders", &breakdown->folders);
}

static int explain(struct settings *settings, struct explanation *explanation, struct error *err)
{
	AUTO(build) struct build build = BUILD_INIT;
	struct file_sink sink = dry_sink_of(-1);
	AUTO_CLOSE int source = -1;
	int r = build_view(&build, settings, err);

	if (r == 0)
		r = build_walk(&build, &breakdown_visitor, &explanation->breakdown, err);
	if (r < 0)
		return r;
	breakdown_finish(&explanation->breakdown);
	explanation->size = build.image->size;
	explanation->is_on_disk =
		build.lone_image && !build.archive.remote &&
		extents_count_space(build.archive.file.source.fd, &explanation->space) == 0;
	source = survey_open_source(build.image);
	if (source >= 0)
		sink.sink.block = clone_block_size(source);
	if (source >= 0 && sink.sink.probe(&sink.sink, source) == REASON_NONE)
		explanation->sharing.better_align = build.image->misfit_blocks & sink.sink.block;
	return copy_range(build.image, 0, build.image->size, &sink.sink, &settings->save.copy,
			  &explanation->sharing, err);
}

int command_explain(struct settings *settings)
{
	AUTO(explanation) struct explanation explanation = { 0 };
	AUTO(error) struct error err = { 0 };
	int r = explain(settings, &explanation, &err);

	if (r == 0)
		(settings->json ? put_json : put_text)(&explanation);
	return exit_with(r, &err);
}
