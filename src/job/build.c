#include "job/build.h"

#include <fcntl.h>

#include "job/claims.h"
#include "job/dracut.h"
#include "plan/build.h"
#include "plan/warnings.h"

int builder_init(struct builder *builder, const struct request *request, const struct env *env,
		 struct error *err)
{
	*builder = (struct builder){ .request = request, .env = env };
	return recipe_init(&builder->recipe, &request->rules, err);
}

void builder_cleanup(struct builder *builder)
{
	recipe_cleanup(&builder->recipe);
	arena_cleanup(&builder->arena);
}

int builder_resolve_folder(struct builder *builder, const char **path, struct error *err)
{
	char real[PATH_MAX];
	struct stat st;

	if (!realpath(*path, real) || stat(real, &st) < 0)
		return errno == ENOTCONN
			       ? error_set(err, -ENOTCONN,
					   "%s: holds a dead mount; run fusermount3 -u on it",
					   *path)
			       : error_errno(err, "%s", *path);
	if (!S_ISDIR(st.st_mode))
		return error_cause(err, -ENOTDIR, "%s", *path);
	*path = arena_string(&builder->arena, real);
	return *path ? 0 : error_memory(err);
}

/* Beside the output a spool takes room that may be scarce, which only cloning from it is worth. */
static bool clones_from_spool(const struct request *request)
{
	const struct save_options *save = &request->save;

	if (request->stage.only_if_smaller)
		return false;
	if (save->dry_run)
		return save->copy.reflink == REFLINK_ALWAYS;
	return save->copy.reflink != REFLINK_NEVER && !save->compression.compressor;
}

static int find_twins_folder(struct builder *builder, const char *output, struct error *err)
{
	struct recipe *recipe = &builder->recipe;
	struct twin_rule *twins = &recipe->twins;
	int r;

	twins->folder = builder->request->rules.share_with;
	r = builder_resolve_folder(builder, &twins->folder, err);
	if (r < 0)
		return r;
	if (faccessat(AT_FDCWD, twins->folder, X_OK, AT_EACCESS) < 0)
		return error_errno(err, "%s: cannot look for files to share with there",
				   twins->folder);
	twins->filesystem = filesystem_of(output ? output : twins->folder);
	twins->began = recipe->is_live ? INT64_MAX : clock_now(CLOCK_REALTIME);
	recipe->spool.near = recipe->is_live ? twins->folder : NULL;
	return 0;
}

int builder_open(struct builder *builder, const char *output, struct error *err)
{
	const struct request *request = builder->request;
	struct recipe *recipe = &builder->recipe;
	int r = request->rules.share_with ? find_twins_folder(builder, output, err) : 0;

	recipe->spool.folder = clones_from_spool(request) ? output : NULL;
	recipe->spool.goes_above_source = recipe->is_live;
	for (size_t i = 0; r == 0 && i < request->sources.count; i++)
		r = recipe_add_source(recipe, request->sources.items[i], err);
	return r;
}

void builder_warn_of_options(const struct builder *builder, struct tree *const *trees, size_t count)
{
	const struct rules *rules = &builder->request->rules;
	bool has_folder = false, has_list = false, has_want = false;

	for (size_t i = 0; i < count; i++) {
		const struct stack *stack = trees[i]->stack;

		has_folder |= stack->scans.count > 0;
		has_want |= stack->wants.count > 0;
		array_each(layer, &stack->layers)
			has_list |= !layer->container && layer->identity.ino != 0;
	}
	const char *unused[] = {
		rules->one_file_system && !has_folder ? "--one-file-system" : NULL,
		rules->list_dir && !has_list && !has_want ? "--list-dir" : NULL,
		rules->sysroot && !has_list && !has_want ? "--sysroot" : NULL,
		rules->kver && !has_want ? "--kver" : NULL,
		rules->kmoddir && !has_want ? "--kmoddir" : NULL,
	};

	/* The hooks give stage the same options whatever its sources are, and maybe --strict. */
	for (size_t i = 0; !builder->request->stages && i < COUNT_OF(unused); i++)
		if (unused[i])
			diagnose_warning(builder->env->diagnostics, "unused-option", "",
					 "%s has no effect on these sources", unused[i]);
}

int builder_load(struct builder *builder, struct tree **result, struct error *err)
{
	int r = tree_load(&(struct load_request){ .recipe = &builder->recipe }, result, err);

	if (r < 0)
		return r;
	recipe_warn_of_idle_excludes(&builder->recipe, &(*result)->stack->diagnostics);
	tree_warn(*result, builder->env->diagnostics);
	builder_warn_of_options(builder, result, 1);
	return 0;
}

/* An image that is flattened without being asked for keeps its compression. */
static int choose_compression(struct builder *builder, const struct tree *tree, struct error *err)
{
	const struct save_options *save = &builder->request->save;
	const struct codec *codec = builder->recipe.repacks ? stack_codec(tree->stack, true) : NULL;

	builder->compression = codec ? compression_of(codec) : save->compression;
	if (codec && (save->copy.reflink == REFLINK_ALWAYS || save->copy.keeps_holes))
		return error_set(
			err, -EINVAL,
			"an image has to be flattened and would keep its %s, which cannot go "
			"with %s; add --flatten to leave it raw",
			codec->name, save->copy.keeps_holes ? "--sparse=auto" : "--reflink=always");
	return 0;
}

static int lay_out(struct builder *builder, const struct recipe *recipe, struct layout **result,
		   struct error *err)
{
	const struct request *request = builder->request;
	struct layout_options layout = request->layout;
	struct plan_options options = { 0 };
	AUTO(plan) struct plan *plan = NULL;
	AUTO(tree) struct tree *tree = NULL;
	int r = tree_load(&(struct load_request){ .recipe = recipe }, &tree, err);

	if (r == 0 && builder->check)
		r = builder->check(builder->context, tree, err);
	if (r == 0)
		r = choose_compression(builder, tree, err);
	if (r != 0)
		return r;
	options.codec = compression_codec(&builder->compression);
	options.ends_compressed =
		request->stages && !request->stage.no_compat_tail && !options.codec;
	builder->is_for_dracut =
		request->stages && !options.codec && rootfs_find_file(&tree->fs, DRACUT_SIGN);
	options.leads_with_marker = builder->is_for_dracut;
	/* Padding serves only sharing, which compressed data cannot have. */
	if (options.codec && !request->has_align)
		layout.align = 0;
	r = plan_build(TAKE(tree), recipe, NULL, &options, &plan, err);
	return r < 0 ? r : layout_new(plan, &layout, result, err);
}

int builder_lay_out(struct builder *builder, struct layout **result, struct error *err)
{
	int r = lay_out(builder, &builder->recipe, result, err);

	if (r == 0)
		r = plan_check_options((*result)->plan, builder->recipe.rules, err);
	if (r != 0 || builder->has_warned)
		return r;
	plan_warn((*result)->plan, builder->env->diagnostics);
	builder_warn_of_options(builder, &(*result)->plan->tree, 1);
	builder->has_warned = true;
	return 0;
}

int builder_lay_out_one(struct builder *builder, const struct source *source,
			struct layout **result, struct error *err)
{
	struct recipe recipe = recipe_of_one(&builder->recipe, source);
	struct rules rules = *recipe.rules;

	rules.wants.count = 0;
	rules.with_needs = NEEDS_NONE;
	rules.is_guest = false;
	recipe.rules = &rules;
	return lay_out(builder, &recipe, result, err);
}

void view_cleanup(struct view *view)
{
	layout_free(view->layout);
	archive_cleanup(&view->archive);
	builder_cleanup(&view->builder);
}

/* Whatever is wrong with anything else is said when it is loaded as a source. */
static bool open_if_lone_image(struct view *view, const struct request *request)
{
	AUTO(error) struct error ignored = { 0 };
	const char *path = request->sources.count == 1 ? request->sources.items[0] : NULL;
	struct resolved room;
	enum format format;
	struct stat st;

	if (!path || request->rules.wants.count > 0 || request->rules.with_needs ||
	    request->rules.flattens)
		return false;
	/* Opening a FIFO just to look would lose what its writer has to say. */
	if (strcmp(path, "-") == 0 ||
	    (stat(resolve_for_kernel(path, &room), &st) == 0 && !S_ISREG(st.st_mode)))
		return false;
	return archive_open(path, &view->archive, &ignored) == 0 &&
	       archive_find_initramfs(&view->archive, path, &format, &ignored) == 0 &&
	       (format == FORMAT_INITRAMFS || format == FORMAT_UKI);
}

int view_open(struct view *view, const struct request *request, const struct env *env,
	      struct error *err)
{
	const struct rules *rules = &request->rules;
	int r;

	view->request = *request;
	view->builder.env = env;
	if (open_if_lone_image(view, request)) {
		if (rules_locating_option(rules))
			return error_coded(err, -EINVAL, CODE_USAGE,
					   "%s has no effect on an image alone",
					   rules_locating_option(rules));
		view->image = view->archive.image;
		view->request.rules.flattens = rules_rewriting_option(rules) ||
					       rules->excludes.count > 0 || request->has_align;
		if (!view->request.rules.flattens)
			return claims_check_printing(STDOUT_FILENO, NULL, &view->archive, err);
	}
	r = builder_init(&view->builder, &view->request, env, err);
	if (r == 0)
		r = builder_open(&view->builder, NULL, err);
	if (r == 0)
		r = builder_lay_out(&view->builder, &view->layout, err);
	if (r != 0)
		return r;
	view->image = &view->layout->image;
	return claims_check_printing(STDOUT_FILENO, view->layout->plan->tree, NULL, err);
}

int view_walk(const struct view *view, const struct cpio_visitor *visitor, void *context,
	      struct error *err)
{
	struct cpio_input input =
		view->layout ? image_as_input(view->image) : archive_input(&view->archive);
	struct cpio_visitor own = *visitor;
	bool lacks_trailer = false;
	int r;

	own.lacks_trailer = &lacks_trailer;
	r = cpio_walk(&input, &own, context, err);
	if (view->layout)
		return r;
	if (r == 0 && lacks_trailer)
		diagnose_warning(view->builder.env->diagnostics, "no-trailer", "",
				 "%s: " NO_TRAILER_WARNING, view->request.sources.items[0]);
	return r < 0 ? error_context(err, r, "%s", view->request.sources.items[0]) : 0;
}
