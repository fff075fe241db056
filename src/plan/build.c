#include "plan/build.h"

/* --share-with, for the files of a plan. */

static int stop_at_difference(void *candidate, const char *bytes, size_t size)
{
	return !candidate_compare(candidate, bytes, size);
}

struct backer {
	struct backed_node *backed;
	struct arena *arena;
};

/* Data that lies in several pieces, as that of a mounted archive may, goes without. */
static int back_with(void *context, const struct slice *slice, struct error *err)
{
	const struct backer *backer = context;
	struct backed_node *backed = backer->backed;

	if (slice->kind != SLICE_FILE || slice->opener || slice->size != backed->node.size)
		return SLICE_STOP;
	backed->spare = slice->source;
	backed->spare.path = arena_string(backer->arena, slice->source.path);
	backed->spare_offset = slice->file_offset;
	backed->node.flags |= backed->spare.path ? NODE_BACKED : 0;
	return SLICE_STOP;
}

static int take_twin(struct plan *plan, struct entry *holder, struct range data,
		     const struct source_file *twin)
{
	struct backed_node *backed = arena_new(&plan->arena, struct backed_node);
	AUTO(error) struct error ignored = { 0 };
	struct node *node;

	if (!backed)
		return -ENOMEM;
	node = &backed->node;
	*node = *holder->node;
	image_walk(data.image, data.offset, data.size, back_with,
		   &(struct backer){ .backed = backed, .arena = &plan->arena }, &ignored);
	node->location = arena_string(&plan->arena, twin->path);
	if (!node->location)
		return -ENOMEM;
	node->flags &= ~(NODE_IN_IMAGE | NODE_IN_FOLDER);
	node->stamp = twin->stamp;
	node->offset = 0;
	holder->node = node;
	plan_note_node(plan, node);
	return tracked_add_file(&plan->tree->stack->tracked, node->location, &node->stamp,
				ROLE_TWIN);
}

/* `holder` is the name of the same file that has its data. */
static int try_name(struct plan *plan, const struct recipe *recipe, const struct entry *entry,
		    struct entry *holder, bool *is_found, struct error *err)
{
	AUTO(candidate) struct candidate candidate = CANDIDATE_INIT;
	AUTO(error) struct error ignored = { 0 };
	char name[NEWC_NAMESIZE_MAX];
	struct node_image room;
	struct range data = node_data(holder->node, &room);
	int r;

	*is_found = range_first_file(data).is_twin;
	if (*is_found || !candidate_open(&candidate, recipe, entry_name(entry, name), data.size))
		return 0;
	r = range_read(data, stop_at_difference, &candidate, err);
	*is_found = r == 0 && candidate_confirm(&candidate, &ignored) == 0;
	if (*is_found && take_twin(plan, holder, data, &candidate.file) < 0)
		return error_memory(err);
	return MIN(r, 0);
}

/* Backwards, since the last name of a file has its data. */
static int plan_find_twins(struct plan *plan, const struct recipe *recipe, struct error *err)
{
	AUTO(table)
	struct table wanting = { 0 }; /* by inode number: the holders that have other names */

	for (size_t i = plan->entries.count; i-- > 0;) {
		struct entry *entry = &plan->entries.items[i];
		struct entry *holder =
			entry->size > 0 ? entry : table_find(&wanting, entry->ino, NULL, NULL);
		bool is_found;
		int r;

		if (!holder || !S_ISREG(entry->node->mode))
			continue;
		r = try_name(plan, recipe, entry, holder, &is_found, err);
		if (r < 0)
			return r;
		plan->found_bytes += is_found ? holder->size : 0;
		if (is_found && holder != entry)
			table_remove(&wanting, entry->ino, holder);
		if (!is_found && holder == entry && entry->nlink > 1 &&
		    table_add(&wanting, entry->ino, entry) < 0)
			return error_memory(err);
	}
	return 0;
}

/* The other files have been summed as they were loaded. */
static int sum_contained_files(struct plan *plan, const struct recipe *recipe, struct error *err)
{
	array_each(entry, &plan->entries) {
		struct node *node;
		int r;

		if (!S_ISREG(entry->node->mode) || !(entry->node->flags & NODE_IN_IMAGE) ||
		    entry->size == 0)
			continue;
		entry->node = node = plan_keep_node(plan, entry->node);
		r = node ? node_admit_file(node, recipe->rules, err) : error_memory(err);
		if (r < 0)
			return r;
	}
	return 0;
}

static void note_containers(struct plan *plan)
{
	array_each(layer, &plan->tree->stack->layers)
		if (layer->container && !layer->container->file.source.steady)
			plan->newest_ctime =
				MAX(plan->newest_ctime, layer->container->file.source.stamp.ctime);
}

/*
 * Forwarded members stay as they are. If there is nothing else, an option that is about entries
 * would have no effect at all.
 */
int plan_check_options(const struct plan *plan, const struct rules *rules, struct error *err)
{
	const char *option = rules_rewriting_option(rules);

	if (!option || plan->tree->needs)
		return 0;
	array_each(layer, &plan->tree->stack->layers)
		if (!layer_forwarded(layer))
			return 0;
	return error_coded(err, -EINVAL, "unused-option",
			   "%s would change nothing, since an image is passed on as it is; add "
			   "--flatten, or leave it out",
			   option);
}

int plan_build(struct tree *tree, const struct recipe *recipe, struct plan *common,
	       const struct plan_options *options, struct plan **result, struct error *err)
{
	AUTO(plan) struct plan *plan = plan_new(tree);
	int r;

	if (!plan)
		return error_memory(err);
	plan->common = common ? plan_hold(common) : NULL;
	r = plan_segments(plan, tree, recipe->rules, options, err);
	if (r == 0)
		r = plan_check(plan, tree, options, err);
	if (r == 0 && recipe->rules->crc)
		r = sum_contained_files(plan, recipe, err);
	if (r == 0 && recipe->twins.folder)
		r = plan_find_twins(plan, recipe, err);
	if (r < 0)
		return r;
	tree_drop_names(tree);
	note_containers(plan);
	recipe_warn_of_idle_excludes(recipe, &tree->stack->diagnostics);
	*result = TAKE(plan);
	return 0;
}
