#include "cli/build.h"
#include "cli/commands.h"

static int cat(struct settings *settings, struct error *err)
{
	const char *name = settings->operands.items[--settings->operands.count];
	struct stream_sink sink =
		stream_sink_of("standard output", STDOUT_FILENO, REASON_NOT_A_FILE);
	AUTO(view) struct view view = { 0 };
	const struct node *node;
	struct node_image room;
	struct range data;
	int r = build_add_sources(settings, 0, err);

	if (r == 0)
		r = build_load_view(&view, &settings->recipe, true, err);
	if (r == 0)
		r = view_find_file(&view, name, &node, err);
	if (r != 0 || node->size == 0)
		return r;
	data = node_data(node, &room);
	return copy_range(data.image, data.offset, data.size, &sink.sink, &settings->save.copy,
			  &(struct report){ 0 }, err);
}

int command_cat(struct settings *settings)
{
	AUTO(error) struct error err = { 0 };

	settings->recipe.rules.flattens = true;
	return exit_with(cat(settings, &err), &err);
}
