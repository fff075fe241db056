/* explain: where an archive's bytes go, as bars or as JSON. */
#include <inttypes.h>
#include <langinfo.h>
#include <locale.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/print.h"
#include "cli/terminal.h"
#include "job/breakdown.h"

#define BAR_WIDTH 20

static uint64_t padding_of(const struct breakdown *breakdown)
{
	return breakdown->size - breakdown->data - breakdown->headers - breakdown->compressed -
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

static void put_json(const struct breakdown *breakdown, const char *private_file)
{
	printf("{\"size\": %" PRIu64 ", \"entries\": %" PRIu64 ", \"data_bytes\": %" PRIu64
	       ", \"header_bytes\": %" PRIu64 ", \"padding_bytes\": %" PRIu64
	       ", \"compressed_bytes\": %" PRIu64 ", \"bootconfig_bytes\": %" PRIu64
	       ", \"unpacked_bytes\": %" PRIu64 ", ",
	       breakdown->size, breakdown->entries, breakdown->data, breakdown->headers,
	       padding_of(breakdown), breakdown->compressed, breakdown->bootconfig,
	       breakdown->content);
	report_put_sharing_json(&breakdown->sharing);
	if (breakdown->is_on_disk)
		printf(", \"shared_bytes_now\": %" PRIu64 ", \"exclusive_bytes\": %" PRIu64
		       ", \"installed_bytes\": %" PRIu64,
		       breakdown->space.shared, breakdown->space.exclusive, breakdown->installed);
	json_put_member("private_file", private_file);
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

/* Under a snapshot nothing is the file's own, though it still keeps its blocks from being freed. */
static void put_space(const struct space *space, uint64_t installed)
{
	uint64_t size = space->shared + space->exclusive;

	printf("\nThe file now shares %s with the installed files, and takes %s beyond them\n",
	       text_of_size(installed).text, text_of_size(size - installed).text);
	put_row("shared only with snapshots or other files", space->shared - installed, size);
	put_row("its own", space->exclusive, size);
}

static void put_text(const struct breakdown *breakdown, const char *private_file)
{
	uint64_t size = breakdown->size;

	setlocale(LC_CTYPE, "");
	printf("%s in %" PRIu64 " entries, with %s of files once unpacked\n",
	       text_of_size(size).text, breakdown->entries, text_of_size(breakdown->content).text);
	put_row("data", breakdown->data, size);
	put_row("compressed segments", breakdown->compressed, size);
	put_row("headers", breakdown->headers, size);
	put_row("padding", padding_of(breakdown), size);
	put_row("bootconfig", breakdown->bootconfig, size);
	if (breakdown->is_on_disk)
		put_space(&breakdown->space, breakdown->installed);
	printf("\nA copy on the sources' filesystem shares %s, and writes %s\n",
	       text_of_size(breakdown->sharing.shared).text,
	       text_of_size(breakdown->sharing.written).text);
	report_put_reasons(stdout, &breakdown->sharing);
	if (breakdown->sharing.spooled > 0)
		printf("It shares %s only with a temporary file, which saves nothing.\n",
		       text_of_size(breakdown->sharing.spooled).text);
	if (private_file)
		privacy_put(stdout, private_file);
	put_ranking("Largest files", &breakdown->files);
	put_ranking("Largest folders", &breakdown->folders);
}

int command_explain(const struct line *line)
{
	AUTO(view) struct view view = VIEW_INIT;
	AUTO(breakdown) struct breakdown breakdown = { 0 };
	AUTO(error) struct error err = { 0 };
	int r = view_open(&view, &line->request, terminal_env(), &err);

	if (r == 0)
		r = job_explain(&view, &breakdown, &err);
	if (r == 0)
		(line->json ? put_json : put_text)(&breakdown, view.image->private_file);
	return exit_with(line->command, r, &err);
}
