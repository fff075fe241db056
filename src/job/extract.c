/* Which names are extracted, and in what order. */
#include "job/extract.h"

#include <fcntl.h>
#include <string.h>

#include "base/threads.h"
#include "save/maker.h"

/* Neighbours are mostly in one folder, which two threads would only queue for. */
#define NAMES_PER_TURN 16

struct slot {
	bool is_matched; /* by --only, itself or through a folder above */
	bool is_wanted;  /* so, or as a folder above such a name */
	/* Of the first name of a file: the name under which that is made. */
	const struct view_name *made_as;
};

struct extraction {
	const struct view *view;
	struct slot *slots; /* one for each name */
	struct destination destination;
	atomic_size_t next;
	atomic_bool has_failed;
	pthread_mutex_t lock; /* of `err` */
	struct error *err;
};

static void extraction_cleanup(struct extraction *extraction)
{
	free(extraction->slots);
	fd_cleanup(&extraction->destination.root);
}

static int match_glob(struct extraction *extraction, const char *glob)
{
	const struct view *view = extraction->view;
	bool has_matched = false;

	for (size_t i = 1; i < view->names.count; i++) {
		const struct view_name *name = view->names.items[i];

		if (glob_matches(glob, name->path, S_ISDIR(name->node->mode)))
			has_matched = extraction->slots[i].is_matched = true;
	}
	return has_matched ? 0
			   : error_set(extraction->err, -ENOENT, "--only %s matches nothing", glob);
}

static int choose_names(struct extraction *extraction, const string_array *globs)
{
	const struct view *view = extraction->view;
	struct slot *slots = extraction->slots;

	slots[0] = (struct slot){ .is_matched = globs->count == 0, .is_wanted = true };
	array_each(glob, globs)
		if (match_glob(extraction, *glob) < 0)
			return extraction->err->code;
	for (size_t i = 1; i < view->names.count; i++) {
		const struct view_name *name = view->names.items[i];

		slots[i].is_matched |= slots[name->parent->index].is_matched;
		if (!slots[i].is_matched)
			continue;
		if (!slots[name->first->index].made_as)
			slots[name->first->index].made_as = name;
		for (; !slots[name->index].is_wanted; name = name->parent)
			slots[name->index].is_wanted = true;
	}
	return 0;
}

/* No symlink is followed, so a canonical path is enough to tell. */
static int check_sources_survive(const struct extraction *extraction)
{
	const struct view *view = extraction->view;
	char root[PATH_MAX];

	if (!realpath(extraction->destination.label, root))
		return 0;
	array_each(layer, &view->stack->layers) {
		const char *path = layer->container ? layer->container->file.source.path : "";
		const struct view_name *name =
			*path == '/' && path_is_within(path, root)
				? view_find_name(view, path + (root[1] ? strlen(root) : 0) + 1)
				: NULL;

		if (name && extraction->slots[name->index].is_wanted)
			return error_set(extraction->err, -EEXIST,
					 "%s: would be replaced by the extracted %s; extract into "
					 "another folder",
					 layer->label, name->path);
	}
	return 0;
}

/* A folder that is there already, and only on the way to what was asked for, stays as it is. */
static int make_folder(struct extraction *extraction, struct maker *maker,
		       const struct view_name *name)
{
	struct slot *slot = &extraction->slots[name->index];

	slot->is_wanted = slot->is_matched || !maker_has_folder(maker, name);
	return slot->is_wanted ? maker_make_folder(maker, name) : 0;
}

static bool is_wanted_folder(const struct extraction *extraction, const struct view_name *name)
{
	return extraction->slots[name->index].is_wanted && S_ISDIR(name->node->mode);
}

static int make_if_first(struct extraction *extraction, struct maker *maker,
			 const struct view_name *name)
{
	bool is_first = extraction->slots[name->first->index].made_as == name;

	return is_first && !S_ISDIR(name->node->mode) ? maker_make_file(maker, name) : 0;
}

static void *make_files(void *context)
{
	struct extraction *extraction = context;
	const struct view *view = extraction->view;
	AUTO(error) struct error err = { 0 };
	AUTO(maker) struct maker maker = maker_for(&extraction->destination, &err);
	size_t start;
	int r = 0;

	while (r == 0 && !extraction->has_failed &&
	       (start = atomic_fetch_add(&extraction->next, NAMES_PER_TURN)) < view->names.count)
		for (size_t i = start; r == 0 && i < MIN(start + NAMES_PER_TURN, view->names.count);
		     i++)
			r = make_if_first(extraction, &maker, view->names.items[i]);
	if (r < 0) {
		LOCKED(&extraction->lock);

		extraction->has_failed = true;
		error_keep_first(extraction->err, &err);
	}
	return NULL;
}

/* Folders get their own modes last, since those may forbid writing, and filling them sets their
 * times. */
static int make_all(struct extraction *extraction)
{
	const struct view *view = extraction->view;
	AUTO(maker) struct maker maker = maker_for(&extraction->destination, extraction->err);
	int r = 0;

	for (size_t i = 1; r == 0 && i < view->names.count; i++)
		if (is_wanted_folder(extraction, view->names.items[i]))
			r = make_folder(extraction, &maker, view->names.items[i]);
	if (r < 0)
		return r;
	threads_run(threads_available(), make_files, extraction);
	r = extraction->err->code;
	for (size_t i = 1; r == 0 && i < view->names.count; i++) {
		const struct view_name *name = view->names.items[i];
		const struct view_name *made = extraction->slots[name->first->index].made_as;

		if (extraction->slots[i].is_matched && made != name)
			r = maker_make_link(&maker, name, made);
	}
	for (size_t i = view->names.count - 1; r == 0 && i > 0; i--)
		if (is_wanted_folder(extraction, view->names.items[i]))
			r = maker_finish_folder(&maker, view->names.items[i]);
	return r;
}

/* The files of a private image are for its owner alone, whatever their own modes say. */
static int open_root(struct destination *destination, bool is_private, struct error *err)
{
	if (mkdir(destination->label, is_private ? S_IRWXU : ACCESSPERMS) < 0 && errno != EEXIST)
		return error_errno(err, "%s: cannot make this folder", destination->label);
	destination->root = open(destination->label, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return destination->root < 0 ? error_errno(err, "%s", destination->label) : 0;
}

int extract_view(const struct view *view, const struct extract_options *options,
		 struct extract_skips *skips, struct error *err)
{
	AUTO(extraction)
	struct extraction extraction = {
		.view = view,
		.slots = calloc(view->names.count, sizeof(struct slot)),
		.destination = { .label = options->folder, .root = -1 },
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.err = err,
	};
	int r = extraction.slots ? choose_names(&extraction, &options->only) : error_memory(err);

	if (r == 0)
		r = check_sources_survive(&extraction);
	if (r == 0)
		r = open_root(&extraction.destination, view->stack->is_private, err);
	if (r == 0)
		r = make_all(&extraction);
	*skips = (struct extract_skips){ .devices = extraction.destination.skipped_devices,
					 .owners = extraction.destination.skipped_owners };
	return r;
}
