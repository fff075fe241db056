/* The jobs that change no file: verify, diff and cat. */
#include "check/check.h"
#include "job/build.h"
#include "job/claims.h"
#include "plan/warnings.h"
#include "tree/read.h"

#define CODE_DIFFERS "differs"
#define MISSING "is missing from the archive"
#define SURPLUS "is not in the sources"

struct verifier {
	struct tree *archive, *sources;
	struct diagnostics *sink;
};

/* One message names one aspect: the first in the order of enum aspect that differs. */
static const char *aspect_text(unsigned aspects)
{
	static const char *const texts[ASPECT_COUNT] = {
		[ASPECT_TYPE] = "type",
		[ASPECT_SIZE] = "content",
		[ASPECT_CONTENT] = "content",
		[ASPECT_TARGET] = "target",
		[ASPECT_DEVICE] = "device number",
		[ASPECT_MODE] = "mode",
		[ASPECT_OWNER] = "owner",
		[ASPECT_LINKS] = "number of hard links",
		[ASPECT_FIRST_NAME] = "the names that it is a hard link to",
		[ASPECT_MTIME] = "mtime",
	};

	return texts[__builtin_ctz(aspects)];
}

static void tell_difference(void *context, const struct difference *difference)
{
	const struct verifier *verifier = context;
	const char *path = difference->path;

	if (difference->old.name && difference->new.name)
		diagnose_error(verifier->sink, CODE_DIFFERS, *path ? path : ".", "%s differs in %s",
			       *path ? path : "the root", aspect_text(difference->aspects));
	else
		diagnose_error(verifier->sink, CODE_DIFFERS, path, "%s %s", path,
			       difference->old.name ? SURPLUS : MISSING);
}

static void tell_early_difference(void *context, const struct loaded_file *actual,
				  const struct loaded_file *expected)
{
	const struct verifier *verifier = context;
	const char *name = (actual ?: expected)->name,
		   *text = "differs in content, where the kernel loads it early";

	if (!actual)
		text = rootfs_descend(&verifier->archive->fs, name)
			       ? "is loaded early from the sources, but not from the archive"
			       : MISSING;
	if (!expected)
		text = rootfs_descend(&verifier->sources->fs, name)
			       ? "is loaded early from the archive, but not from the sources"
			       : SURPLUS;
	diagnose_error(verifier->sink, CODE_DIFFERS, name, "%s %s", name, text);
}

/* The sources are read as the image that they would make, so that every option applies. */
static int compare_with_sources(struct builder *builder, struct tree *archive, struct error *err)
{
	AUTO(layout) struct layout *layout = NULL;
	AUTO(tree) struct tree *sources = tree_new();
	struct verifier verifier = { .archive = archive,
				     .sources = sources,
				     .sink = builder->env->diagnostics };
	struct differ differ = { .minds_times = true,
				 .tell = tell_difference,
				 .tell_early = tell_early_difference,
				 .context = &verifier };
	struct cpio_input input;
	int r = sources ? builder_open(builder, NULL, err) : error_memory(err);

	builder->has_warned = true;
	if (r == 0)
		r = builder_lay_out(builder, &layout, err);
	if (r == 0)
		r = claims_check_printing(STDOUT_FILENO, layout->plan->tree, NULL, err);
	if (r != 0)
		return r;
	builder_warn_of_options(builder, &layout->plan->tree, 1);
	input = image_as_input(&layout->image);
	r = tree_read(sources, &input, true, NULL, err);
	sources->has_own_root = layout->plan->tree->has_own_root;
	if (r == 0)
		r = tree_compare(archive, sources, &differ, err);
	if (r == 0)
		plan_warn_fully(layout->plan, verifier.sink);
	return r;
}

/* An option that says how sources are to be built, or NULL. */
static const char *building_option(const struct request *request)
{
	const struct rules *rules = &request->rules;

	if (rules->excludes.count > 0)
		return "--exclude";
	if (rules->flattens)
		return rules->share_with ? "--share-with" : "--flatten";
	if (request->has_align)
		return "--align";
	return rules_rewriting_option(rules) ?: rules_locating_option(rules);
}

/* What comes through a pipe is read as a source would be, and `piped` then holds it. */
static int open_archive(const char *path, struct recipe *piped, struct archive *archive,
			struct error *err)
{
	const struct source *source;
	struct stat st;
	int r;

	if (strcmp(path, "-") != 0 && (stat(path, &st) < 0 || !S_ISFIFO(st.st_mode)))
		return archive_open(path, archive, err);
	r = recipe_add_source(piped, path, err);
	if (r < 0)
		return r;
	source = array_last(&piped->sources);
	if (!source->spool)
		return error_set(err, -EMEDIUMTYPE, "%s: is no initramfs", source->label);
	archive->image = &source->spool->file.image;
	return 0;
}

static int check_archive(const char *path, struct archive *archive, struct check *check,
			 struct error *err)
{
	struct cpio_input input;
	enum format format;
	int r = archive_find_initramfs(archive, path, &format, err);

	if (r == 0)
		r = claims_check_printing(STDOUT_FILENO, NULL, archive, err);
	if (r < 0)
		return r;
	if (format == FORMAT_TAR || format == FORMAT_COMPRESSED_TAR)
		return error_set(
			err, -EMEDIUMTYPE,
			"%s: is a tar, which the kernel does not read; convert it with vcpio write",
			path);
	input = archive_input(archive);
	r = check_image(check, &input, err);
	return r < 0 ? error_context(err, r, "%s", path) : 0;
}

/* An archive that was written into its own source folder does not hold itself. */
static int leave_archive_out(struct builder *builder, const char *path, struct error *err)
{
	struct resolved real;
	struct stat st;

	return resolve_path(path, NULL, &real) == 0 && stat(real.path, &st) == 0 &&
			       S_ISREG(st.st_mode)
		       ? recipe_leave_out(&builder->recipe, real.path, err)
		       : 0;
}

int job_verify(const struct request *request, const struct env *env, struct error *err)
{
	bool has_sources = request->sources.count > 0 || request->rules.wants.count > 0;
	AUTO(recipe) struct recipe piped = { 0 };
	AUTO(archive) struct archive archive = ARCHIVE_INIT;
	AUTO(check)
	struct check check = { .diagnostics = env->diagnostics,
			       .takes_digests = true,
			       .minds_disabled_scripts = true,
			       .checks_all = true };
	AUTO(builder) struct builder builder = { 0 };
	int r;

	if (!has_sources && building_option(request))
		return error_coded(err, -EINVAL, CODE_USAGE,
				   "%s is about sources, and there are none to compare with",
				   building_option(request));
	r = recipe_init(&piped, &request->rules, err);
	if (r == 0)
		r = open_archive(request->archive, &piped, &archive, err);
	if (r == 0)
		r = check_archive(request->archive, &archive, &check, err);
	if (r < 0 || !has_sources)
		return r;
	r = builder_init(&builder, request, env, err);
	if (r == 0)
		r = leave_archive_out(&builder, request->archive, err);
	return r < 0 ? r : compare_with_sources(&builder, check.tree, err);
}

static int open_sources(struct builder *builder, const struct request *request,
			const struct env *env, struct error *err)
{
	int r = builder_init(builder, request, env, err);

	assert(request->rules.flattens);
	return r < 0 ? r : builder_open(builder, NULL, err);
}

int job_diff(const struct request *request, const struct differ *differ, const struct env *env,
	     struct error *err)
{
	AUTO(builder) struct builder builder = { 0 };
	AUTO(tree) struct tree *old = NULL, *new = NULL;
	struct tree **sides[] = { &old, &new };
	int r = open_sources(&builder, request, env, err);

	array_each(source, &builder.recipe.sources)
		if (r == 0 && source->path && claim_is_spent(CLAIM_OUTPUT, source->path))
			r = leave_archive_out(&builder, source->path, err);
	for (size_t i = 0; r == 0 && i < COUNT_OF(sides); i++) {
		struct recipe one =
			recipe_of_one(&builder.recipe, &builder.recipe.sources.items[i]);

		r = tree_load(&(struct load_request){ .recipe = &one }, sides[i], err);
		if (r == 0)
			r = claims_check_printing(STDOUT_FILENO, *sides[i], NULL, err);
		if (r == 0)
			tree_warn(*sides[i], env->diagnostics);
	}
	if (r < 0)
		return r;
	recipe_warn_of_idle_excludes(&builder.recipe, env->diagnostics);
	builder_warn_of_options(&builder, (struct tree *[]){ old, new }, 2);
	return tree_compare(old, new, differ, err);
}

int job_cat(const struct request *request, const char *name, int fd, const struct env *env,
	    struct error *err)
{
	struct stream_sink sink = stream_sink_of("standard output", fd, REASON_NOT_A_FILE);
	AUTO(builder) struct builder builder = { 0 };
	AUTO(tree) struct tree *tree = NULL;
	const struct node *node;
	struct node_image room;
	struct range data;
	int r = open_sources(&builder, request, env, err);

	if (r == 0)
		r = builder_load(&builder, &tree, err);
	if (r == 0)
		r = claims_check_printing(fd, tree, NULL, err);
	if (r == 0)
		r = tree_find_file(tree, name, &node, err);
	if (r != 0 || node->size == 0)
		return r;
	data = node_data(node, &room);
	return copy_range(data.image, data.offset, data.size, &sink.sink, &request->save.copy,
			  &(struct report){ 0 }, err);
}
