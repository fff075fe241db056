/* The decision of the kernel hooks: share, or else pack with the generator's own compression. */
#include "base/io.h"
#include "base/text.h"
#include "job/build.h"

/* The compression of the last image among `paths` that has any, or NULL. */
static int find_codec(const string_array *paths, const struct codec **codec, struct error *err)
{
	struct request request = { .sources = *paths };
	AUTO(builder) struct builder builder = { 0 };
	AUTO(tree) struct tree *tree = NULL;
	int r = builder_init(&builder, &request,
			     &(struct env){ .diagnostics = &(struct diagnostics){ 0 } }, err);

	if (r == 0)
		r = builder_open(&builder, NULL, err);
	if (r == 0)
		r = builder_load(&builder, &tree, err);
	*codec = r == 0 ? stack_codec(tree->stack, false) : NULL;
	return r;
}

static bool kernel_reads_zstd(const char *version)
{
	AUTO_FREE char *path = version ? text_join("/boot/config-", version) : NULL;
	AUTO(array) byte_array config = { 0 };
	const char *line = "CONFIG_RD_ZSTD=y\n", *found;

	if (!path || io_read_file(path, &config) < 0)
		return false;
	found = strstr(config.items, line);
	return found && (found == config.items || found[-1] == '\n');
}

/* The kernel is sure to read what the generator has chosen, and every kernel reads gzip. */
static int choose_compression(const struct request *request, struct compression *compression,
			      struct error *err)
{
	const struct codec *codec;
	int r = find_codec(&request->sources, &codec, err);

	if (r < 0)
		return r;
	if (!codec && kernel_reads_zstd(request->rules.kver))
		codec = &codec_zstd;
	if (codec != &codec_zstd && codec != &codec_xz && codec != &codec_lz4)
		codec = &codec_gzip;
	*compression = compression_of(codec);
	return 0;
}

/* A run that has replaced the image has done its job, even if its flush then failed. */
static int stage(const struct request *request, const struct env *env, struct outcome *outcome,
		 struct error *err)
{
	int r = job_save(request, env, outcome, err);
	struct diagnostic failure;

	if (r == 0 || outcome->state == OUTCOME_REFUSED)
		return r;
	failure = diagnostic_of(err);
	failure.severity = SEVERITY_WARNING;
	diagnostics_add(env->diagnostics, &failure);
	error_cleanup(err);
	return 0;
}

/* Whether the failure is about the shared image or its place, and so no mistake of the caller's. */
static bool is_objection(const struct request *request, const struct outcome *outcome,
			 const char *code)
{
	return outcome->objection || strcmp(code, "too-large") == 0 ||
	       strcmp(code, "no-space") == 0 ||
	       (request->save.copy.reflink == REFLINK_ALWAYS && strcmp(code, "failed") == 0);
}

/*
 * If the caller `packs` next, any failure is only an obstacle, since packing meets a mistake again.
 * The warnings of a try that fails are about an image that nobody gets, so they are held back.
 */
static int try_sharing(struct request request, bool packs, const struct env *env,
		       struct restage_outcome *result, struct error *err)
{
	AUTO(diagnostics) struct diagnostics held = { .keeps = true };
	AUTO(error) struct error failure = { 0 };
	struct env trial = *env;

	trial.diagnostics = &held;
	request.rules.share_with = request.rules.share_with ?: "/";
	request.stage.only_if_smaller = true;
	result->is_shared = stage(&request, &trial, &result->outcome, &failure) == 0;
	result->obstacle_code = diagnostic_of(&failure).code;
	if (result->is_shared ||
	    (!packs && !is_objection(&request, &result->outcome, result->obstacle_code))) {
		diagnostics_add_all(env->diagnostics, &held);
		error_keep_first(err, &failure);
		return result->is_shared ? 0 : err->code;
	}
	result->obstacle = strdup(result->outcome.objection ?: error_message(&failure));
	outcome_cleanup(&result->outcome);
	result->outcome = (struct outcome){ 0 };
	return result->obstacle ? 0 : error_memory(err);
}

static struct request without_sharing(struct request request)
{
	request.rules.share_with = NULL;
	request.stage.only_if_smaller = request.has_align = false;
	request.save.copy.reflink = REFLINK_AUTO;
	return request;
}

/* As one archive, so that a second run adds nothing. */
static int pack(struct request request, const struct request *images, const struct env *env,
		struct outcome *outcome, struct error *err)
{
	int r = request.save.compression.compressor
			? 0
			: choose_compression(images, &request.save.compression, err);

	return r < 0 ? r : stage(&request, env, outcome, err);
}

/*
 * Returns 1 if the images are to be packed unless they are shared. Under --share no option but
 * --exclude asks for that, since the hooks give those of initrd.conf to every run.
 */
static int needs_packing(const struct request *request, const struct restage_request *restage,
			 struct error *err)
{
	const struct rules *rules = &request->rules;
	const char *raw = restage->raw;
	const struct codec *codec;
	int r;

	if (restage->overlays.count > 0 || rules->excludes.count > 0)
		return 1;
	if (!restage->shares && (request->save.compression.compressor || rules->wants.count > 0 ||
				 rules->with_needs || rules_rewriting_option(rules)))
		return 1;
	if (!raw)
		return 0;
	r = find_codec(&(string_array){ .items = &raw, .count = 1 }, &codec, err);
	return r < 0 ? r : !codec;
}

static int check_restage(const struct request *request, const struct restage_request *restage,
			 struct error *err)
{
	struct stat st;

	if (!restage->shares &&
	    (request->rules.share_with || request->stage.only_if_smaller || request->has_align ||
	     request->save.copy.reflink == REFLINK_ALWAYS || restage->obstacle))
		return error_coded(err, -EINVAL, CODE_USAGE,
				   "--share-with, --if-smaller, --reflink=always, --align and "
				   "--obstacle need --share");
	array_each(source, &request->sources)
		if (strcmp(*source, "-") == 0 || (stat(*source, &st) == 0 && S_ISFIFO(st.st_mode)))
			return error_coded(err, -EINVAL, CODE_USAGE,
					   "%s: can be read only once, and restage needs a file",
					   *source);
	return 0;
}

int job_restage(const struct request *request, const struct restage_request *restage,
		const struct env *env, struct restage_outcome *result, struct error *err)
{
	AUTO(array) string_array sources = { 0 };
	struct request whole = *request;
	int packs, r = 0;

	if (array_reserve(&sources, request->sources.count + restage->overlays.count) < 0)
		return error_memory(err);
	array_each(image, &request->sources)
		sources.items[sources.count++] = *image;
	array_each(overlay, &restage->overlays)
		sources.items[sources.count++] = *overlay;
	whole.sources = sources;
	whole.rules.flattens = true;
	/* Nobody is there to be asked, and the generator has just done without freezing. */
	if (whole.stage.freeze == FREEZE_AUTO)
		whole.stage.freeze = FREEZE_UNLESS_ROOT;
	packs = check_restage(&whole, restage, err) ?: needs_packing(request, restage, err);
	if (packs < 0)
		return packs;
	result->obstacle_code = "not-shared";
	if (restage->shares && !restage->obstacle)
		r = try_sharing(whole, packs, env, result, err);
	else if (restage->shares && !(result->obstacle = strdup(restage->obstacle)))
		r = error_memory(err);
	if (r < 0 || result->is_shared)
		return r;
	whole = without_sharing(whole);
	if (packs)
		return pack(whole, request, env, &result->outcome, err);
	/* An obstacle may have come up before any source was read. To read them needs no spool. */
	whole.rules.flattens = false;
	return job_check(&whole, err);
}
