#include "cli/build.h"

#include <string.h>

#include "cli/message.h"
#include "cli/places.h"
#include "format/pe.h"
#include "image/resolve.h"
#include "plan/warnings.h"

void remote_explain(const struct remote *remote)
{
	if (remote && remote->obstacle)
		say_warning("%s: read through the mount: %s", remote->archive.path,
			    remote->obstacle);
}

void build_cleanup(struct build *build)
{
	layout_free(build->layout);
	joined_image_cleanup(&build->sections);
	archive_cleanup(&build->archive);
}

int build_add_sources(struct settings *settings, size_t first, struct error *err)
{
	int r = recipe_find_cwd(&settings->recipe, err);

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

int build_open(struct build *build, const char *path, enum format *format, struct error *err)
{
	int r = archive_open(path, &build->archive, err);

	if (r < 0)
		return r;
	build->image = build->archive.image;
	build->input = archive_input(&build->archive);
	r = sniff(build->image, path, format, err);
	if (r < 0 || *format != FORMAT_UKI)
		return r;
	r = uki_find_initramfs(build->image, &build->sections, err);
	build->image = &build->sections.image;
	build->input = image_as_input(build->image);
	return r < 0 ? error_context(err, r, "%s", path) : 0;
}

static bool open_if_image(struct build *build, const char *path)
{
	AUTO(error) struct error ignored = { 0 };
	struct resolved room;
	enum format format;
	struct stat st;

	/* Opening a FIFO just to look would lose what its writer has to say. */
	if (strcmp(path, "-") == 0 ||
	    (stat(resolve_for_kernel(path, &room), &st) == 0 && !S_ISREG(st.st_mode)))
		return false;
	return build_open(build, path, &format, &ignored) == 0 &&
	       (format == FORMAT_INITRAMFS || format == FORMAT_UKI);
}

int build_view(struct build *build, struct settings *settings, struct error *err)
{
	int r;

	if (settings->operands.count == 1 && settings->recipe.wants.count == 0 &&
	    !settings->recipe.rules.flattens && open_if_image(build, settings->operands.items[0])) {
		build->lone_image = settings->operands.items[0];
		return 0;
	}
	r = places_settle(settings, NULL, err);
	if (r == 0)
		r = build_add_sources(settings, 0, err);
	return r < 0 ? r : build_plan(build, settings, err);
}

int build_walk(const struct build *build, const struct cpio_visitor *visitor, void *context,
	       struct error *err)
{
	int r = cpio_walk(&build->input, visitor, context, err);

	return r < 0 && build->lone_image ? error_context(err, r, "%s", build->lone_image) : r;
}

int build_load_view(struct view *view, const struct recipe *recipe, bool is_last, struct error *err)
{
	int r = view_load(view, recipe, err);

	if (r < 0)
		return r;
	if (is_last)
		rules_remark_on_excludes(&recipe->rules, &view->stack->remarks);
	plan_warn(&(struct plan){ .stack = view->stack }, say_warning);
	return 0;
}
