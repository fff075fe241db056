#include "cli/build.h"

#include "cli/message.h"
#include "file/resolve.h"
#include "layout/warnings.h"

void remote_explain(const struct remote *remote)
{
	if (remote && remote->obstacle)
		say_warning("%s: read through the mount: %s", remote->archive.path,
			    remote->obstacle);
}

void build_cleanup(struct build *build)
{
	layout_free(build->layout);
	archive_cleanup(&build->archive);
}

int build_add_sources(struct settings *settings, size_t first, struct error *err)
{
	int r = 0;

	for (size_t i = first; r == 0 && i < settings->operands.count; i++)
		r = recipe_add_source(&settings->recipe, settings->operands.items[i], err);
	return r;
}

int build_plan(struct build *build, const struct settings *settings, struct error *err)
{
	AUTO(plan) struct plan *plan = NULL;
	struct build_request request = { .recipe = &settings->recipe, .options = settings->plan };
	int r = plan_build(&request, &plan, err);

	if (r < 0)
		return r;
	if (!build->has_warned)
		plan_warn(plan, say_warning);
	build->has_warned = true;
	layout_free(TAKE(build->layout));
	r = layout_new(plan, &settings->layout, &build->layout, err);
	if (r < 0)
		return r;
	build->image = &build->layout->image;
	build->input = image_as_input(build->image);
	return 0;
}

static bool open_if_image(struct build *build, const char *path)
{
	AUTO(error) struct error ignored = { 0 };
	char magic[CODEC_MAGIC_MAX];
	struct resolved room;
	struct stat st;

	/* Opening a FIFO just to look would lose what its writer has to say. */
	if ((stat(resolve_for_kernel(path, &room), &st) == 0 && !S_ISREG(st.st_mode)) ||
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
	r = build_add_sources(settings, 0, err);
	return r < 0 ? r : build_plan(build, settings, err);
}

int build_walk(const struct build *build, const struct cpio_visitor *visitor, void *context,
	       struct error *err)
{
	int r = cpio_walk(&build->input, visitor, context, err);

	return r < 0 && build->lone_image ? error_context(err, r, "%s", build->lone_image) : r;
}
