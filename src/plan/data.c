/*
 * The two steps of planning that read the data of files: the sums of --crc, and the search for the
 * twins of --share-with. A file may have any number of names, so each step remembers its results.
 */
#include "plan/planner.h"

/* Equal for the nodes of regular files whose data is in one place. */
static uint64_t hash_data(const struct node *node)
{
	return node->flags & NODE_IN_IMAGE
		       ? hash_bytes(&node->offset, sizeof(node->offset), (uintptr_t)node->image)
		       : hash_bytes(&node->stamp, sizeof(node->stamp), node->offset);
}

static bool same_data(const void *item, const void *key)
{
	const struct node *a = item, *b = key;

	if (a->size != b->size || a->offset != b->offset || (a->flags ^ b->flags) & NODE_IN_IMAGE)
		return false;
	return a->flags & NODE_IN_IMAGE ? a->image == b->image : stamp_equal(&a->stamp, &b->stamp);
}

static const struct node *find_summed(const struct plan *plan, const struct node *node)
{
	return plan ? table_find(&plan->summed, hash_data(node), same_data, node) : NULL;
}

static int add_to_sum(void *sum, const char *bytes, size_t size)
{
	*(uint32_t *)sum = newc_sum(*(uint32_t *)sum, bytes, size);
	return 0;
}

int plan_sum_files(struct plan *plan, const struct plan *previous, struct error *err)
{
	array_each(entry, &plan->entries) {
		const struct node *own, *known;
		struct node_image room;
		struct node *node;
		int r;

		if (!S_ISREG(entry->node->mode) || entry->size == 0)
			continue;
		entry->node = node = plan_keep_node(plan, entry->node);
		if (!node)
			return error_memory(err);
		own = find_summed(plan, node);
		known = own ?: find_summed(previous, node) ?: find_summed(plan->common, node);
		node->check = known ? known->check : 0;
		r = known ? 0 : range_read(node_data(node, &room), add_to_sum, &node->check, err);
		if (r < 0)
			return r;
		if (!own && table_add(&plan->summed, hash_data(node), node) < 0)
			return error_memory(err);
	}
	return 0;
}

/* A file of the plan, and a file under --share-with's folder that it has been compared with. */
struct pair {
	const struct node *node;
	struct stamp twin;
	bool is_equal;
};

struct search {
	struct plan *plan;
	const struct recipe *recipe;
	struct table pairs;
	struct table wanting; /* by inode number: entries with data, other names and no twin yet */
	struct arena arena;
	struct error *err;
};

static void search_cleanup(struct search *search)
{
	table_cleanup(&search->pairs);
	table_cleanup(&search->wanting);
	arena_cleanup(&search->arena);
}

static bool same_pair(const void *item, const void *key)
{
	const struct pair *a = item, *b = key;

	return same_data(a->node, b->node) && stamp_equal(&a->twin, &b->twin);
}

static int stop_at_difference(void *candidate, const char *bytes, size_t size)
{
	return !candidate_compare(candidate, bytes, size);
}

/* Data that had to be unpacked was compared with one candidate as it went by. */
static bool differed_on_loading(const struct stack *stack, const struct pair *pair)
{
	array_each(layer, &stack->layers)
		if (layer->container && pair->node->image == &layer->container->store.data.image)
			return store_differs(&layer->container->store, pair->node->offset,
					     &pair->twin);
	return false;
}

/* Returns 1 if the candidate has the node's bytes, and 0 if not. */
static int compare_once(struct search *search, const struct node *node, struct candidate *candidate)
{
	struct pair key = { .node = node, .twin = candidate->file.stamp }, *pair;
	uint64_t hash = hash_bytes(&key.twin, sizeof(key.twin), hash_data(node));
	struct node_image room;
	int r;

	pair = table_find(&search->pairs, hash, same_pair, &key);
	if (pair)
		return pair->is_equal;
	if (differed_on_loading(search->plan->tree->stack, &key))
		return 0;
	r = range_read(node_data(node, &room), stop_at_difference, candidate, search->err);
	if (r < 0)
		return r;
	key.is_equal = r == 0;
	pair = arena_copy(&search->arena, &key, sizeof(key));
	if (!pair || table_add(&search->pairs, hash, pair) < 0)
		return error_memory(search->err);
	return pair->is_equal;
}

struct backer {
	struct backed_node *backed;
	struct arena *arena;
};

/* Data that lies in several pieces, as that of a mounted archive may, gets no spare. */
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
	node->flags &= ~(NODE_IN_IMAGE | NODE_IN_FOLDER | NODE_GENERATED);
	node->stamp = twin->stamp;
	node->offset = 0;
	holder->node = node;
	plan_note_node(plan, node);
	return tracked_add_file(&plan->tree->stack->tracked, node->location, &node->stamp,
				ROLE_TWIN);
}

/* Returns 1 if `holder`, the name of the same file that has its data, now has a twin. */
static int try_name(struct search *search, const struct entry *entry, struct entry *holder)
{
	AUTO(candidate) struct candidate candidate = CANDIDATE_INIT;
	AUTO(error) struct error why_not = { 0 };
	char name[NEWC_NAMESIZE_MAX];
	struct node_image room;
	struct range data = node_data(holder->node, &room);
	int r;

	if (range_first_file(data).is_twin)
		return 1;
	if (!candidate_open(&candidate, search->recipe, entry_name(entry, name), data.size))
		return 0;
	r = compare_once(search, holder->node, &candidate);
	if (r <= 0 || candidate_confirm(&candidate, &why_not) < 0)
		return MIN(r, 0);
	if (take_twin(search->plan, holder, data, &candidate.file) < 0)
		return error_memory(search->err);
	return 1;
}

int plan_find_twins(struct plan *plan, const struct recipe *recipe, struct error *err)
{
	AUTO(search) struct search search = { .plan = plan, .recipe = recipe, .err = err };

	/* Backwards, since the last name of a file has its data. */
	for (size_t i = plan->entries.count; i-- > 0;) {
		struct entry *entry = &plan->entries.items[i], *holder = entry;
		int found;

		if (entry->size == 0)
			holder = table_find(&search.wanting, entry->ino, NULL, NULL);
		if (!holder || !S_ISREG(entry->node->mode))
			continue;
		found = try_name(&search, entry, holder);
		if (found < 0)
			return found;
		plan->found_bytes += found ? holder->size : 0;
		if (found && holder != entry)
			table_remove(&search.wanting, entry->ino, holder);
		if (!found && holder == entry && entry->nlink > 1 &&
		    table_add(&search.wanting, entry->ino, entry) < 0)
			return error_memory(err);
	}
	return 0;
}
