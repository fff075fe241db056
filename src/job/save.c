/* The jobs that save an archive: write, stage, cp and the drop-ins. */
#include <fcntl.h>

#include "base/text.h"
#include "job/bootable.h"
#include "job/dracut.h"
#include "job/sharing.h"
#include "plan/given.h"
#include "plan/warnings.h"
#include "tree/read.h"

static int check_request(const struct request *request, struct error *err)
{
	const struct save_options *save = &request->save;
	const struct loader_entry_request *entry = &request->stage.entry;
	bool must_share = save->copy.reflink == REFLINK_ALWAYS;
	const struct {
		bool applies;
		const char *problem;
	} checks[] = {
		{ !request->output, "expected -o FILE" },
		{ request->output && request->depfile &&
			  strcmp(request->output, request->depfile) == 0,
		  "--depfile needs another name than the archive" },
		{ !entry->kernel != !entry->folder, "--kernel and --entry go together" },
		{ !entry->kernel && (entry->title || entry->cmdline),
		  "--title and --cmdline need --kernel and --entry" },
		{ request->stage.only_if_smaller && !request->rules.share_with,
		  "--if-smaller needs --share-with" },
		{ must_share && save->compression.compressor,
		  "--reflink=always cannot go with --compress" },
		{ must_share && request->layout.align < NEWC_ALIGN,
		  "--reflink=always cannot go with --align 0" },
		{ save->copy.keeps_holes && save->compression.compressor,
		  "--sparse=auto cannot go with --compress" },
	};

	for (size_t i = 0; i < COUNT_OF(checks); i++)
		if (checks[i].applies)
			return error_coded(err, -EINVAL, CODE_USAGE, "%s", checks[i].problem);
	return 0;
}

/* Why --share-with is going to save nothing, as far as that is known before any source is read. */
static const char *sharing_obstacle(const struct output *output)
{
	const struct request *request = output->builder.request;

	if (request->save.compression.compressor)
		return "compressed data cannot share blocks";
	if (request->save.copy.reflink == REFLINK_NEVER)
		return "--reflink=never forbids sharing";
	if (request->layout.align < NEWC_ALIGN)
		return "--align 0 leaves no file on a block";
	if (!output->folder)
		return "the output is not a file";
	if (folder_refuses_clones(output->folder))
		return "the output's filesystem cannot share blocks, as XFS and Btrfs can";
	return NULL;
}

/* Only a plan can tell: the output's filesystem may be mounted below the folder, as /usr is. */
static bool twins_are_elsewhere(const struct twin_rule *twins, const struct plan *plan)
{
	struct stat st;

	return plan->found_bytes == 0 && stat(twins->folder, &st) == 0 &&
	       !filesystem_holds(&twins->filesystem, twins->folder, &st);
}

static int judge_sharing(struct output *output, const struct plan *plan, struct error *err)
{
	const struct twin_rule *twins = &output->builder.recipe.twins;
	const char *obstacle = sharing_obstacle(output);

	if (!obstacle && !twins_are_elsewhere(twins, plan))
		return 0;
	if (output->builder.request->stage.only_if_smaller)
		return output_object(output, -EXDEV, "saves-no-space", err,
				     "it is on another filesystem than %s", twins->folder);
	diagnose_warning(output->save.diagnostics, "saves-no-space", "",
			 "--share-with saves no space, since %s",
			 obstacle ?: "that folder is on another filesystem than the output");
	return 0;
}

/* Spares most sources a lookup of their whole path. */
static bool may_have_name(const char *path, const char *name)
{
	struct stat st;

	return strcmp(path_name(path), name) == 0 || lstat(path, &st) < 0 || S_ISLNK(st.st_mode);
}

/* By name, since the inode changes whenever another run replaces the output. */
static bool is_named_as_source(const struct output *output)
{
	struct resolved source;
	struct place place;
	struct stat folder;

	if (!output->target.path || !output->folder || stat(output->folder, &folder) < 0)
		return false;
	array_each(label, &output->builder.request->sources)
		if (may_have_name(*label, path_name(output->target.path)) &&
		    resolve_path(*label, NULL, &source) == 0 &&
		    place_of(source.path, &place) == 0 &&
		    place_is(&place, &folder, path_name(output->target.path)))
			return true;
	return false;
}

static int begin_in_place(struct output *output, struct error *err)
{
	int r = output_take_turn(output, err);

	output->is_in_place = true;
	return r < 0 ? r : output_refresh(output, err);
}

static bool is_output(const struct output *output, const struct stamp *identity)
{
	const struct target *target = &output->target;

	return target->exists && identity->dev == target->st.st_dev &&
	       identity->ino == target->st.st_ino;
}

/*
 * Whether a source that is a descriptor was opened by the output's name, and has lost that since.
 * A file that vcpio replaces has a temporary name last, which does not tell what it was called.
 */
static bool is_former_output(const struct output *output, const char *label)
{
	AUTO_CLOSE int fd =
		strcmp(label, "-") == 0 ? dup(STDIN_FILENO) : open(label, O_PATH | O_CLOEXEC);
	AUTO_FREE char *deleted = text_join(path_name(output->target.path), " (deleted)");
	char path[PATH_MAX] = "";
	struct place place;
	struct stat folder;

	return deleted && readlink(path_of_fd(fd, NULL).text, path, sizeof(path) - 1) > 0 &&
	       place_of(path, &place) == 0 && stat(output->folder, &folder) == 0 &&
	       place_is(&place, &folder,
			text_starts_with(place.name, TEMPORARY_PREFIX) ? place.name : deleted);
}

static int open_sources(struct output *output, struct error *err)
{
	const string_array *sources = &output->builder.request->sources;
	const char *obstacle =
		output->builder.request->stage.only_if_smaller ? sharing_obstacle(output) : NULL;
	int r;

	if (obstacle)
		return output_object(output, -EOPNOTSUPP, "saves-no-space", err, "%s", obstacle);
	output->builder.recipe.repacks =
		!output->builder.request->rules.flattens && !output->save.compression.compressor;
	r = builder_open(&output->builder, output->folder, err);
	for (size_t i = 0;
	     r == 0 && output->target.path && output->target.exists && i < sources->count; i++) {
		const struct source *source = &output->builder.recipe.sources.items[i];

		if (source->spool && !is_output(output, &source->identity) &&
		    is_former_output(output, sources->items[i]))
			return error_set(
				err, -ECHANGED,
				"%s: has been replaced since it was opened, so %s could lose "
				"that change; give the image by its name",
				source->label, output->target.label);
	}
	/* A pipe or a device can share with no twin. */
	if (!output->folder)
		output->builder.recipe.twins.filesystem = (struct filesystem){ 0 };
	return r == 0 && is_named_as_source(output) ? begin_in_place(output, err) : r;
}

/*
 * The layer that is the output itself, passed on as it is. NULL if nothing is laid over it, or if
 * another layer has a bootconfig, which a comparison of trees would miss.
 */
static const struct layer *find_base(const struct output *output, const struct tree *tree)
{
	const struct layer *base = NULL;

	array_each(layer, &tree->stack->layers) {
		if (layer_forwarded(layer) && is_output(output, &layer->identity))
			base = layer;
		else if (layer->initramfs &&
			 layer->initramfs->bootconfig < layer->initramfs->bytes->size)
			return NULL;
	}
	return tree->stack->layers.count > 1 || tree->needs ? base : NULL;
}

static void note_difference(void *differs, const struct difference *difference)
{
	*(bool *)differs = true;
}

static void note_early_difference(void *differs, const struct loaded_file *old,
				  const struct loaded_file *new)
{
	*(bool *)differs = true;
}

static int compare_images(const struct image *a, const struct image *b, bool *differs,
			  struct error *err)
{
	struct cpio_input old_input = image_as_input(a), new_input = image_as_input(b);
	struct differ differ = { .minds_times = true,
				 .tell = note_difference,
				 .tell_early = note_early_difference,
				 .context = differs };
	AUTO(tree) struct tree *old = tree_new(), *new = tree_new();
	int r = old && new ? tree_read(old, &old_input, true, NULL, err) : error_memory(err);

	if (r == 0)
		r = tree_read(new, &new_input, true, NULL, err);
	return r < 0 ? r : tree_compare(old, new, &differ, err);
}

/* Sets *result to a layout of the output alone, if that has all that the other sources add. */
static int drop_repeated_layers(struct output *output, const struct layout *whole,
				struct layout **result, struct error *err)
{
	const struct tree *tree = whole->plan->tree;
	const struct layer *base = find_base(output, tree);
	bool differs = !base;
	int r = base ? compare_images(base->initramfs->bytes, &whole->image, &differs, err) : 0;

	if (r < 0 || differs)
		return r;
	r = builder_lay_out_one(&output->builder, base->source, result, err);
	if (r == 0)
		(*result)->image.private_file = whole->image.private_file;
	return r;
}

/* The file that keeps others from reading the output, which may be the one that it replaces. */
static const char *private_file_of(const struct output *output, const struct image *image)
{
	const struct target *target = &output->target;
	const struct mode_rule *rule = &output->save.mode;

	if (!target->path || rule->is_given)
		return NULL;
	if (image->private_file)
		return image->private_file;
	return target->exists && mode_for(rule, false) & ~target->st.st_mode & S_IROTH
		       ? target->label
		       : NULL;
}

static int keep_string(char **kept, const char *string, struct error *err)
{
	free(*kept);
	*kept = string ? strdup(string) : NULL;
	return string && !*kept ? error_memory(err) : 0;
}

static int note_privacy(struct output *output, const struct image *image, struct error *err)
{
	const char *file = private_file_of(output, image);
	struct stat st;

	output->outcome->keeps_mode =
		file && stat(file, &st) == 0 &&
		is_output(output, &(struct stamp){ .dev = st.st_dev, .ino = st.st_ino });
	return keep_string(&output->outcome->private_file, file, err);
}

static int save_layout(struct output *output, const struct layout *layout, const struct tree *tree,
		       struct claims *claims, struct error *err)
{
	const struct request *request = output->builder.request;
	bool flattens = request->rules.flattens || stack_codec(tree->stack, true);
	bool has_depfile = request->depfile && !request->save.dry_run;
	int r = note_privacy(output, &layout->image, err);

	output->outcome->found_bytes = layout->plan->found_bytes;
	output->save.layout = layout;
	output->save.compression = output->builder.compression;
	output->save.counts_space = flattens && output->folder;
	output->save.copy.replaced = flattens && output->target.path && output->target.exists
					     ? &output->target.st
					     : NULL;
	if (r == 0 && has_depfile)
		r = depfile_compose(&output->depfile, &output->builder, tree, err);
	if (r == 0)
		r = request->stages ? output_stage(output, layout, tree, claims, err)
				    : output_write(output, &layout->image, err);
	if (r == 0 && !request->stages)
		r = sharing_check_clones(output, &output->outcome->report, tree->stack, err);
	return r == 0 && has_depfile ? depfile_save(&output->depfile, tree, &output->save, err) : r;
}

/* All that an attempt loads and decides goes with it, so the next starts from the request again. */
static int attempt_save(struct output *output, bool is_first, struct error *err)
{
	const struct request *request = output->builder.request;
	AUTO(layout) struct layout *whole = NULL, *reduced = NULL;
	AUTO(claims) struct claims claims = { 0 };
	int r = output_claim(output, &claims, err);

	if (r == 0)
		r = builder_lay_out(&output->builder, &whole, err);
	if (r == 0)
		r = output_check(output, &claims, whole->plan->tree, err);
	if (r == 0 && request->stages)
		r = drop_repeated_layers(output, whole, &reduced, err);
	if (r == 0 && is_first && request->rules.share_with)
		r = judge_sharing(output, whole->plan, err);
	return r != 0 ? r : save_layout(output, reduced ?: whole, whole->plan->tree, &claims, err);
}

/* A stream cannot be taken back, nor an output that came through a descriptor be read anew. */
static bool can_start_again(const struct output *output)
{
	array_each(source, &output->builder.recipe.sources)
		if (!source->path && is_output(output, &source->identity))
			return false;
	return output->target.path && output->outcome->state == OUTCOME_REFUSED;
}

/* Modules are for the kernel that is staged. If that is no kernel, the stage is going to say so. */
static struct request with_version_of_kernel(const struct request *request, struct kernel *kernel)
{
	AUTO(error) struct error ignored = { 0 };
	const char *path = request->stage.entry.kernel;
	struct request result = *request;

	if (path && !request->rules.kver && !request->rules.kmoddir &&
	    kernel_examine_file(path, kernel, &ignored) == 0 && *kernel->version)
		result.rules.kver = kernel->version;
	return result;
}

int job_save(const struct request *request, const struct env *env, struct outcome *outcome,
	     struct error *err)
{
	struct kernel kernel;
	const struct request settled = with_version_of_kernel(request, &kernel);
	AUTO(output) struct output output = OUTPUT_INIT;
	int r = check_request(request, err);

	if (r == 0)
		r = output_open(&output, &settled, request->output, env, outcome, err);
	if (r == 0)
		r = open_sources(&output, err);
	if (r == 0)
		r = keep_string(&outcome->twins, output.builder.recipe.twins.folder, err);
	for (int attempt = 1; r == 0; attempt++) {
		r = attempt_save(&output, attempt == 1, err);
		if (r != -ECHANGED || attempt == ATTEMPTS_MAX || !can_start_again(&output))
			break;
		error_cleanup(err);
		r = output_refresh(&output, err);
	}
	return r;
}

int job_check(const struct request *request, struct error *err)
{
	struct env env = { .diagnostics = &(struct diagnostics){ 0 } };
	AUTO(outcome) struct outcome outcome = { 0 };
	AUTO(output) struct output output = OUTPUT_INIT;
	AUTO(tree) struct tree *tree = NULL;
	AUTO(claims) struct claims claims = { 0 };
	int r = check_request(request, err)
			?: output_open(&output, request, request->output, &env, &outcome, err);

	output.save.dry_run = true;
	if (r == 0)
		r = output_claim(&output, &claims, err) ?: builder_open(&output.builder, NULL, err);
	if (r == 0)
		r = builder_load(&output.builder, &tree, err);
	return r < 0 ? r : output_check(&output, &claims, tree, err);
}

static int copy_archive(struct output *output, const struct archive *archive, struct error *err)
{
	AUTO(claims) struct claims claims = { 0 };
	const char *from = output->builder.request->archive;
	struct stat st;
	int r = output_claim(output, &claims, err);

	if (r == 0 && archive->remote)
		r = remote_find_roles(archive->remote, claims.files.items, claims.files.count, err);
	else if (r == 0 && fstat(archive->file.source.fd, &st) == 0)
		claims_note_read(&claims, &st,
				 claim_is_spent(CLAIM_OUTPUT, from) ? ROLE_IMAGE : ROLE_COPIED);
	if (r == 0)
		r = output_check(output, &claims, NULL, err);
	if (r == 0)
		r = note_privacy(output, archive->image, err);
	return r < 0 ? r : output_write(output, archive->image, err);
}

int job_copy(const struct request *request, const struct env *env, struct outcome *outcome,
	     struct error *err)
{
	AUTO_FREE char *inside = NULL;
	AUTO(archive) struct archive archive = ARCHIVE_INIT;
	AUTO(output) struct output output = OUTPUT_INIT;
	struct stat st;
	int r;

	if (stat(request->output, &st) == 0 && S_ISDIR(st.st_mode) &&
	    !(inside = path_join(request->output, path_name(request->archive))))
		return error_memory(err);
	r = archive_open(request->archive, &archive, err);
	if (r == 0)
		r = output_open(&output, request, inside ?: request->output, env, outcome, err);
	if (r != 0)
		return r;
	r = copy_archive(&output, &archive, err);
	if (archive.remote && remote_obstacle(archive.remote))
		diagnose_warning(env->diagnostics, "through-mount", "",
				 "%s: read through the mount: %s", request->archive,
				 remote_obstacle(archive.remote));
	return r;
}

/* dracut may ask for a filesystem's best size of I/O, but sharing needs only its block. */
static uint32_t limit_align(uint32_t align, const struct output *output)
{
	AUTO_CLOSE int fd = output->target.path ? open(output->folder, O_PATH | O_CLOEXEC) : -1;

	return align > ALIGN_MAX
		       ? MAX(clone_block_size(output->target.path ? fd : output->target.stream),
			     ALIGN_DEFAULT)
		       : align;
}

/*
 * Whether dracut's main archive would be raw and come first. dracut gives a file that it is going
 * to compress this suffix, and within one stream the marker would hide what follows it.
 */
static bool needs_marker(const struct output *output, const struct given *given)
{
	const char *suffix = strrchr(output->target.label, '.');

	return !output->is_in_place && !(suffix && strcmp(suffix, ".uncompressed") == 0) &&
	       given->bytes.count > 0 &&
	       memmem(given->bytes.items, given->bytes.count, DRACUT_SIGN, strlen(DRACUT_SIGN));
}

static int lay_out_given(struct output *output, const struct given *given, struct layout **result,
			 struct error *err)
{
	const struct recipe *recipe = &output->builder.recipe;
	struct layout_options options = output->builder.request->layout;
	struct list_text list = { .label = given->label,
				  .bytes = given->bytes.items,
				  .size = given->bytes.count,
				  .syntax = LIST_KERNEL,
				  .diagnostics = output->save.diagnostics };
	struct name_list names = { .bytes = list.bytes,
				   .size = list.size,
				   .separator = given->separator,
				   .prefix = output->is_in_place ? output->target.path : NULL };
	AUTO(plan) struct plan *plan = NULL;
	int r;

	if (given->is_kernel_list) {
		options.without_fillers = output->save.diagnostics;
		r = plan_from_kernel_list(&list, recipe, time(NULL), &plan, err);
	} else {
		names.leads_with_marker = needs_marker(output, given);
		options.align = limit_align(options.align, output);
		r = plan_from_names(&names, recipe, &plan, err);
	}
	return r < 0 ? r : layout_new(plan, &options, result, err);
}

int job_generate(const struct request *request, const struct given *given, const struct env *env,
		 struct outcome *outcome, struct error *err)
{
	AUTO(output) struct output output = OUTPUT_INIT;
	AUTO(layout) struct layout *layout = NULL;
	AUTO(claims) struct claims claims = { 0 };
	int r = output_open(&output, request, request->output, env, outcome, err);

	if (r == 0 && given->appends && output.target.path)
		r = begin_in_place(&output, err);
	output.is_in_place &= output.target.exists;
	if (r == 0)
		r = output_claim(&output, &claims, err);
	if (r == 0)
		r = lay_out_given(&output, given, &layout, err);
	if (r != 0)
		return r;
	plan_warn(layout->plan, env->diagnostics);
	claims_note_read(&claims, &given->st, ROLE_LIST);
	r = output_check(&output, &claims, layout->plan->tree, err);
	return r < 0 ? r : output_write(&output, &layout->image, err);
}
