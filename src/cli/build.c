#include "cli/build.h"

#include "cli/message.h"
#include "layout/warnings.h"
#include "source/load.h"

void remote_explain(const struct remote *remote)
{
	if (remote && remote->obstacle)
		say_warning("%s: read through the mount: %s", remote->archive.path,
			    remote->obstacle);
}

void build_cleanup(struct build *build)
{
	layout_free(build->layout);
	array_each(remote, &build->remotes)
		remote_free(*remote);
	free(build->remotes.items);
	archive_cleanup(&build->archive);
}

/* Whatever else is wrong with the source, loading it will say. */
static int attach(struct build *build, struct source *source, struct error *err)
{
	AUTO(remote) struct remote *remote = NULL;
	AUTO(error) struct error ignored = { 0 };

	if (!source->path || remote_open(source->label, &remote, &ignored) < 0 || !remote)
		return 0;
	if (array_push(&build->remotes, remote) < 0)
		return error_memory(err);
	remote_explain(remote);
	source->mounted = &TAKE(remote)->node;
	return 0;
}

int build_add_sources(struct build *build, struct settings *settings, size_t first,
		      struct error *err)
{
	int r = 0;

	for (size_t i = first; r == 0 && i < settings->operands.count; i++) {
		r = recipe_add_source(&settings->recipe, settings->operands.items[i], err);
		if (r == 0)
			r = attach(build, array_last(&settings->recipe.sources), err);
	}
	return r;
}

int build_plan(struct build *build, const struct settings *settings, struct error *err)
{
	AUTO(plan) struct plan *plan = NULL;
	int r = plan_load(&settings->recipe, NULL, NULL, &plan, err);

	if (r < 0)
		return r;
	if (!build->layout)
		plan_warn(plan, say_warning);
	layout_free(TAKE(build->layout));
	r = layout_new(plan, &settings->layout, &build->layout, err);
	if (r < 0)
		return r;
	build->spliced = spliced_image_of(&build->layout->image, &build->remotes);
	build->image = build->remotes.count > 0 ? &build->spliced.image : &build->layout->image;
	build->input = image_as_input(build->image);
	return 0;
}

static bool open_if_image(struct build *build, const char *path)
{
	AUTO(error) struct error ignored = { 0 };
	char magic[CODEC_MAGIC_MAX];
	struct stat st;

	/* Opening a FIFO just to look would lose what its writer has to say. */
	if ((stat(path, &st) == 0 && !S_ISREG(st.st_mode)) ||
	    archive_open(path, &build->archive, &ignored) < 0)
		return false;
	build->image = build->archive.image;
	build->input = archive_input(&build->archive);
	return build->image->size >= sizeof(magic) &&
	       image_read(build->image, magic, sizeof(magic), 0, &ignored) == 0 &&
	       cpio_is_image(magic, sizeof(magic));
}

int build_view(struct build *build, struct settings *settings, struct error *err)
{
	int r;

	if (settings->operands.count == 1 && open_if_image(build, settings->operands.items[0])) {
		build->lone_image = settings->operands.items[0];
		return 0;
	}
	r = build_add_sources(build, settings, 0, err);
	return r < 0 ? r : build_plan(build, settings, err);
}

int build_walk(const struct build *build, const struct cpio_visitor *visitor, void *context,
	       struct error *err)
{
	int r = cpio_walk(&build->input, visitor, context, err);

	return r < 0 && build->lone_image ? error_context(err, r, "%s", build->lone_image) : r;
}
