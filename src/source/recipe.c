#include "source/recipe.h"

#include <fcntl.h>
#include <string.h>

#include "base/io.h"
#include "base/text.h"

#include "source/list/parse.h"

#define PIPE_STEP MIB

static const char standard_input[] = "(standard input)";

static int read_step(struct source *source, int fd, struct error *err)
{
	size_t size = PIPE_STEP;
	int r = array_reserve(&source->text, size);

	if (r == 0)
		r = io_read(fd, source->text.items + source->text.count, &size);
	source->text.count += r == 0 ? size : 0;
	return r < 0 ? error_cause(err, r, "%s: cannot read", source->label) : 0;
}

/* Nothing tells who may read what comes through a pipe, so it is private. */
static int spool_rest(const struct spool_rule *rule, struct source *source, int fd,
		      struct error *err)
{
	byte_array *step = &source->text;
	int r = spool_new(rule, NULL, &source->spool, err);

	while (r == 0 && step->count > 0) {
		bool is_last = step->count < PIPE_STEP;

		if (source->spool->size + step->count > STREAM_UNPACKED_MAX)
			return error_set(err, -EFBIG, "%s: is over the 16 GiB limit of a pipe",
					 source->label);
		r = spool_append(source->spool, step->items, step->count, err);
		step->count = 0;
		if (r == 0 && !is_last)
			r = read_step(source, fd, err);
	}
	if (r == 0)
		r = spool_finish(source->spool, err);
	if (r == 0)
		source->spool->file.image.private_file = source->label;
	return r;
}

/* Spools a container whole. Of anything else, reads only enough to load or to refuse it. */
static int read_once(const struct recipe *recipe, struct source *source, int fd, struct error *err)
{
	const byte_array *text = &source->text;
	enum format format = FORMAT_LIST;
	struct memory_image head;
	size_t before = 0;
	bool is_passing;
	struct stat st;
	int r = fstat(fd, &st) < 0 ? error_errno(err, "%s: cannot read", source->label)
				   : read_step(source, fd, err);

	if (r < 0)
		return r;
	source->identity = stamp_of(&st);
	if (text->count == PIPE_STEP && bytes_are_zero(text->items, text->count))
		return error_set(err, -EBADMSG, "%s: holds nothing but NULs in its first MiB",
				 source->label);
	head = memory_image_of(text->items, text->count);
	r = image_sniff(&head.image, source->label, &format, err);
	/* What will be unpacked into another spool should take no room beside the output. */
	is_passing = format == FORMAT_TAR || format == FORMAT_COMPRESSED_TAR ||
		     (recipe->rules->flattens && codec_detect(text->items, text->count));
	if (r == 0 && format != FORMAT_LIST)
		return spool_rest(is_passing ? &(struct spool_rule){ 0 } : &recipe->spool, source,
				  fd, err);
	while (r == 0 && text->count - before == PIPE_STEP && text->count <= LIST_SIZE_MAX) {
		before = text->count;
		r = read_step(source, fd, err);
	}
	return r;
}

/* A pipe, or a file that no path names, as a long here-document is. */
static bool is_read_once(const char *path)
{
	struct resolved room;
	struct stat st;

	return stat(resolve_for_kernel(path, &room), &st) == 0 &&
	       (S_ISFIFO(st.st_mode) ||
		(S_ISREG(st.st_mode) && resolve_path(path, NULL, &room) == -ENAMELESS));
}

int recipe_init(struct recipe *recipe, const struct rules *rules, struct error *err)
{
	*recipe = (struct recipe){ .rules = rules, .cwd = getcwd(NULL, 0) };
	if (!recipe->cwd)
		return error_errno(err, "cannot find the working directory");
	recipe->excludes = globs_new(&rules->excludes);
	return recipe->excludes ? 0 : error_memory(err);
}

struct recipe recipe_of_one(const struct recipe *recipe, const struct source *source)
{
	struct recipe one = *recipe;

	one.sources.items = (struct source *)source;
	one.sources.count = 1;
	return one;
}

char *recipe_locate(const struct recipe *recipe, const char *location)
{
	AUTO_FREE char *folder = recipe->rules->list_dir
					 ? path_absolute(recipe->cwd, recipe->rules->list_dir)
					 : strdup(recipe->cwd);

	return folder ? path_absolute(folder, location) : NULL;
}

void source_split_choice(struct source *source)
{
	const char *colon = strchr(source->label, ':');
	size_t length = strlen(source->path);
	struct stat st;

	if (!colon || lstat(source->path, &st) == 0 || errno != ENOENT)
		return;
	for (; colon && !source->choice; colon = strchr(colon + 1, ':')) {
		char *end = source->path + length - strlen(colon);

		*end = '\0';
		if (colon > source->label && colon[1] && lstat(source->path, &st) == 0)
			source->choice = colon + 1;
		else
			*end = ':';
	}
}

int recipe_add_source(struct recipe *recipe, const char *label, struct error *err)
{
	AUTO_FREE char *path = NULL;
	AUTO_CLOSE int fd = -1;
	struct source *source;

	if (*label == '\0')
		return error_set(err, -ENOENT, "the name of a source is empty");
	if (array_push(&recipe->sources, ((struct source){ .label = label })) < 0)
		return error_memory(err);
	source = array_last(&recipe->sources);
	if (strcmp(label, "-") == 0) {
		array_each(other, &recipe->sources)
			if (other->label == standard_input)
				return error_set(
					err, -EINVAL,
					"-: standard input can be only one of the sources");
		source->label = standard_input;
		return read_once(recipe, source, STDIN_FILENO, err);
	}
	source->path = path_absolute(recipe->cwd, label);
	if (!source->path)
		return error_memory(err);
	source_split_choice(source);
	if (!is_read_once(source->choice ? source->path : label))
		return 0;
	path = TAKE(source->path);
	/* Without a writer, a pipe then reads as empty rather than hang. */
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? error_errno(err, "%s", label) : read_once(recipe, source, fd, err);
}

int recipe_leave_out(struct recipe *recipe, const char *path, struct error *err)
{
	struct place place;
	int r = place_of(path, &place);

	if (strlen(path_name(path)) > NAME_MAX)
		return 0; /* no source can have it */
	if (r == 0)
		r = array_push(&recipe->left_out, place);
	return r < 0 ? error_cause(err, r, "%s", path) : 0;
}

void recipe_cleanup(struct recipe *recipe)
{
	array_each(source, &recipe->sources) {
		free(source->path);
		free(source->text.items);
		spool_free(source->spool);
	}
	free(recipe->sources.items);
	globs_free(recipe->excludes);
	free(recipe->left_out.items);
	free(recipe->cwd);
	inherited_cleanup(&recipe->inherited);
}

bool recipe_excludes(const struct recipe *recipe, const char *path, bool is_folder)
{
	return recipe->rules->excludes.count > 0 && globs_match(recipe->excludes, path, is_folder);
}

bool recipe_excludes_whole(const struct recipe *recipe, const char *path, bool is_folder)
{
	return recipe->rules->excludes.count > 0 && *path &&
	       globs_match_whole(recipe->excludes, path, is_folder);
}

void recipe_warn_of_idle_excludes(const struct recipe *recipe, struct diagnostics *diagnostics)
{
	const string_array *globs = &recipe->rules->excludes;

	for (size_t i = 0; i < globs->count; i++)
		if (!globs_has_matched(recipe->excludes, i))
			diagnose_warning(diagnostics, "idle-exclude", "",
					 "--exclude %s matches nothing", globs->items[i]);
}

bool is_snapshot_folder(const char *name)
{
	return text_starts_with(name, SNAPSHOT_PREFIX) &&
	       text_is_random(name + strlen(SNAPSHOT_PREFIX));
}

bool recipe_leaves_out(const struct recipe *recipe, const struct stat *folder, const char *name)
{
	array_each(place, &recipe->left_out)
		if ((text_starts_with(name, TEMPORARY_PREFIX) || strcmp(name, place->name) == 0) &&
		    (!folder || place_is(place, folder, place->name)))
			return true;
	return is_snapshot_folder(name);
}
