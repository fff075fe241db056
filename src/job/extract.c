/* The job of `extract`: which names are made, and in what order. */
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>

#include "base/io.h"
#include "base/threads.h"
#include "job/build.h"
#include "job/claims.h"
#include "save/maker.h"
#include "tree/inputs.h"

/* Neighbours are mostly in one folder, which two threads would only queue for. */
#define NAMES_PER_TURN 16
#define DESCRIPTORS_MAX 32768

struct slot {
	bool is_matched; /* by --only, itself or through a folder above */
	bool is_wanted;  /* it is matched, or is a folder above a name that is */
	/* Of the first name of a file: the name under which that is made. */
	const struct tree_name *made_as;
};

struct extraction {
	const struct tree *tree;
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

static int stop_at_name(int folder, const char *name, void *context)
{
	return -ENOTEMPTY;
}

static bool is_empty_folder(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return fd >= 0 && folder_each_name(fd, stop_at_name, NULL) == 0;
}

static int choose_names(struct extraction *extraction, const string_array *only)
{
	const struct tree *tree = extraction->tree;
	struct slot *slots = extraction->slots;
	AUTO(globs) struct globs *globs = globs_new(only);

	if (!globs)
		return error_memory(extraction->err);
	slots[0] = (struct slot){ .is_matched = only->count == 0, .is_wanted = true };
	for (size_t i = 1; i < tree->names.count; i++) {
		const struct tree_name *name = tree->names.items[i];

		slots[i].is_matched = globs_match(globs, name->path, S_ISDIR(name->node->mode)) ||
				      slots[name->parent->index].is_matched;
		if (!slots[i].is_matched)
			continue;
		if (!slots[name->first->index].made_as)
			slots[name->first->index].made_as = name;
		for (; !slots[name->index].is_wanted; name = name->parent)
			slots[name->index].is_wanted = true;
	}
	for (size_t i = 0; i < only->count; i++)
		if (!globs_has_matched(globs, i))
			return error_set(extraction->err, -ENOENT, "--only %s matches nothing",
					 only->items[i]);
	return 0;
}

/* As in the extraction itself, no symlink on the way to a name is followed. */
static int claim_if_taken(const struct extraction *extraction, int root, const char *name,
			  struct claims *claims)
{
	AUTO_CLOSE int fd = path_open(root, name, O_PATH);
	AUTO_FREE char *label = NULL;
	struct stat st;
	int r = fd < 0 ? fd : checked(fstat(fd, &st));

	if (is_out_of_reach(r) || (r == 0 && S_ISDIR(st.st_mode)))
		return 0;
	if (r < 0)
		return error_cause(extraction->err, r, "%s/%s", extraction->destination.label,
				   name);
	label = path_join(extraction->destination.label, name);
	return label ? claims_add_file(claims, CLAIM_EXTRACTED, label, &st, extraction->err)
		     : error_memory(extraction->err);
}

static int check_sources_survive(const struct extraction *extraction)
{
	const struct tree *tree = extraction->tree;
	const char *folder = extraction->destination.label;
	AUTO_CLOSE int root = checked(open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC));
	AUTO(claims) struct claims claims = { 0 };
	int r = 0;

	if (root < 0)
		return is_out_of_reach(root) ? 0 : error_cause(extraction->err, root, "%s", folder);
	if (is_empty_folder(folder))
		return 0;
	for (size_t i = 1; r == 0 && i < tree->names.count; i++)
		if (extraction->slots[i].is_wanted)
			r = claim_if_taken(extraction, root, tree->names.items[i]->path, &claims);
	if (r == 0)
		r = tree_find_roles(tree, claims.files.items, claims.files.count, extraction->err);
	return r < 0 ? r : claims_check(&claims, extraction->err);
}

/* A folder that is there already, and only on the way to what was asked for, stays as it is. */
static int make_folder(struct extraction *extraction, struct maker *maker,
		       const struct tree_name *name)
{
	struct slot *slot = &extraction->slots[name->index];

	slot->is_wanted = slot->is_matched || !maker_has_folder(maker, name);
	return slot->is_wanted ? maker_make_folder(maker, name) : 0;
}

static bool is_wanted_folder(const struct extraction *extraction, const struct tree_name *name)
{
	return extraction->slots[name->index].is_wanted && S_ISDIR(name->node->mode);
}

static int make_if_first(struct extraction *extraction, struct maker *maker,
			 const struct tree_name *name)
{
	bool is_first = extraction->slots[name->first->index].made_as == name;

	return is_first && !S_ISDIR(name->node->mode) ? maker_make_file(maker, name) : 0;
}

static void *make_files(void *context)
{
	struct extraction *extraction = context;
	const struct tree *tree = extraction->tree;
	AUTO(error) struct error err = { 0 };
	AUTO(maker) struct maker maker = maker_for(&extraction->destination, &err);
	size_t start;
	int r = 0;

	while (r == 0 && !extraction->has_failed &&
	       (start = atomic_fetch_add(&extraction->next, NAMES_PER_TURN)) < tree->names.count)
		for (size_t i = start; r == 0 && i < MIN(start + NAMES_PER_TURN, tree->names.count);
		     i++)
			r = make_if_first(extraction, &maker, tree->names.items[i]);
	if (r < 0) {
		LOCKED(&extraction->lock);

		extraction->has_failed = true;
		error_keep_first(extraction->err, &err);
	}
	return NULL;
}

/*
 * Folders get their own modes last, since those may forbid writing, and filling them sets their
 * times.
 */
static int make_all(struct extraction *extraction)
{
	const struct tree *tree = extraction->tree;
	AUTO(maker) struct maker maker = maker_for(&extraction->destination, extraction->err);
	int r = 0;

	for (size_t i = 1; r == 0 && i < tree->names.count; i++)
		if (is_wanted_folder(extraction, tree->names.items[i]))
			r = make_folder(extraction, &maker, tree->names.items[i]);
	if (r < 0)
		return r;
	threads_run(threads_available(), make_files, extraction);
	r = extraction->err->code;
	for (size_t i = 1; r == 0 && i < tree->names.count; i++) {
		const struct tree_name *name = tree->names.items[i];
		const struct tree_name *made = extraction->slots[name->first->index].made_as;

		if (extraction->slots[i].is_matched && made != name)
			r = maker_make_link(&maker, name, made);
	}
	for (size_t i = tree->names.count - 1; r == 0 && i > 0; i--)
		if (is_wanted_folder(extraction, tree->names.items[i]))
			r = maker_finish_folder(&maker, tree->names.items[i]);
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

static int extract_tree(const struct tree *tree, const struct request *request,
			struct diagnostics *sink, struct error *err)
{
	AUTO(extraction)
	struct extraction extraction = {
		.tree = tree,
		.slots = calloc(tree->names.count, sizeof(struct slot)),
		.destination = { .label = request->output, .root = -1 },
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.err = err,
	};
	int r = extraction.slots ? choose_names(&extraction, &request->only) : error_memory(err);
	size_t devices, owners;

	if (r == 0)
		r = check_sources_survive(&extraction);
	if (r == 0)
		r = open_root(&extraction.destination, tree->private_file, err);
	if (r == 0)
		r = make_all(&extraction);
	for (size_t i = 0; r == 0 && i < tree->names.count; i++)
		if (extraction.slots[i].is_wanted &&
		    tree->names.items[i]->node->flags & NODE_REOWNED)
			diagnose_warning(sink, "set-id-owner", tree->names.items[i]->path,
					 "%s" REOWNED_WARNING, tree->names.items[i]->path);
	devices = extraction.destination.skipped_devices;
	owners = extraction.destination.skipped_owners;
	if (r == 0 && devices > 0)
		diagnose_warning(sink, "not-privileged", "",
				 "for want of privilege, %zu device%s skipped", devices,
				 devices == 1 ? " was" : "s were");
	if (r == 0 && owners > 0)
		diagnose_warning(sink, "not-privileged", "",
				 "for want of privilege, %zu entr%s lost an owner or a set-id bit",
				 owners, owners == 1 ? "y has" : "ies have");
	return r;
}

/*
 * A file inherits its ACL, group and label where it is made. So a solo spool will do only if all
 * the folders are going to be new, and hand on what DIR does. With --only, most files would take
 * room in DIR for nothing.
 */
static void allow_solos(struct builder *builder, const char *above)
{
	struct spool_rule *rule = &builder->recipe.spool;
	const char *folder = builder->request->output;
	bool exists = access(folder, F_OK) == 0;
	struct rlimit limit;

	if (!above || (exists && !is_empty_folder(folder)) || builder->request->only.count > 0 ||
	    getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	limit.rlim_cur = MAX(limit.rlim_cur, MIN(limit.rlim_max, DESCRIPTORS_MAX));
	if (setrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	rule->solo_folder = exists ? folder : above;
	io_expect_descriptors((int)MIN(limit.rlim_cur, DESCRIPTORS_MAX) - 1);
	rule->solos_max =
		MIN(limit.rlim_cur, DESCRIPTORS_MAX) / 2 / MAX(builder->request->sources.count, 1);
}

int job_extract(const struct request *request, const struct env *env, struct error *err)
{
	AUTO_FREE char *above = path_folder(request->output);
	AUTO_FREE char *real = realpath(request->output, NULL);
	int unresolved = real ? 0 : negative_errno();
	AUTO(builder) struct builder builder = { 0 };
	AUTO(tree) struct tree *tree = NULL;
	int r = builder_init(&builder, request, env, err);

	assert(request->rules.flattens);
	if (r == 0 && !real && !is_out_of_reach(unresolved))
		return error_cause(err, unresolved, "%s", request->output);
	/* The folder may lie inside a source, but need not exist. */
	if (r == 0 && real && real[1])
		r = recipe_leave_out(&builder.recipe, real, err);
	allow_solos(&builder, above);
	if (r == 0)
		r = builder_open(&builder, NULL, err);
	if (r == 0)
		r = builder_load(&builder, &tree, err);
	if (r == 0)
		r = tree_list_names(tree, err);
	return r != 0 ? r : extract_tree(tree, request, env->diagnostics, err);
}
