#include "layout/order.h"

#include <string.h>

/* A folder whose names are to be visited. */
struct branch {
	const char *name;
	const struct inode *inode;  /* NULL within a graft */
	const struct folder *graft; /* NULL if it has none in this segment */
	const struct provenance *graft_from;
};

struct tour {
	struct planner *planner;
	const choice_array *choices;
	ordered_fn visit;
	/* Folders that were visited but not yet entered: "a-b" sorts between "a" and "a/x". */
	ARRAY(struct branch) waiting;
};

/* One folder, on the way through it. */
struct stop {
	struct branch branch;
	const char *path;
	size_t length;
	size_t floor; /* of `waiting` */
};

static int tour_branch(struct tour *tour, struct branch branch, const char *path);

static int add_folders_above(choice_array *choices)
{
	AUTO(table) struct table added = { 0 };

	for (size_t i = 0; i < choices->count; i++) {
		const struct dentry *dentry = choices->items[i].binding.dentry;
		struct choice above = { .binding = { .dentry = dentry->parent,
						     .inode = dentry->folder,
						     .from = choices->items[i].binding.from } };

		if (!dentry->parent || set_has(&added, (uintptr_t)dentry->folder))
			continue;
		if (set_add(&added, (uintptr_t)dentry->folder) < 0 ||
		    array_push(choices, above) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* The root first, and then each folder's names together. */
static int compare_choices(const void *a, const void *b)
{
	const struct dentry *x = ((const struct choice *)a)->binding.dentry;
	const struct dentry *y = ((const struct choice *)b)->binding.dentry;

	if (x->folder != y->folder)
		return (uintptr_t)x->folder < (uintptr_t)y->folder ? -1 : 1;
	return strcmp(x->name, y->name);
}

static void fold_repeats(choice_array *choices)
{
	struct choice *last = choices->items;

	array_each(choice, choices) {
		if (choice->binding.dentry != last->binding.dentry)
			*++last = *choice;
		last->with_graft |= choice->with_graft;
		last->node = last->node ? last->node : choice->node;
	}
	choices->count = last - choices->items + 1;
}

static const struct choice *first_in(const choice_array *choices, const struct inode *folder)
{
	size_t low = 0, high = choices->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if ((uintptr_t)choices->items[middle].binding.dentry->folder < (uintptr_t)folder)
			low = middle + 1;
		else
			high = middle;
	}
	return &choices->items[low];
}

static bool is_in(const choice_array *choices, const struct choice *choice,
		  const struct inode *folder)
{
	return folder && choice < choices->items + choices->count &&
	       choice->binding.dentry->folder == folder;
}

static bool sorts_before_contents(const char *name, const struct branch *branch)
{
	size_t length = strlen(branch->name);

	return name && strncmp(name, branch->name, length) == 0 &&
	       (unsigned char)name[length] < '/';
}

/* Enters the waiting folders whose contents come before `name`; all of them given NULL. */
static int catch_up(struct tour *tour, const struct stop *stop, const char *name)
{
	int r = 0;

	while (r == 0 && tour->waiting.count > stop->floor &&
	       !sorts_before_contents(name, array_last(&tour->waiting))) {
		struct branch branch = tour->waiting.items[--tour->waiting.count];
		AUTO_FREE char *joined = path_join(stop->path, branch.name);
		const char *path =
			joined ? arena_string(&tour->planner->plan->arena, joined) : NULL;

		r = path ? tour_branch(tour, branch, path) : error_memory(tour->planner->err);
	}
	return r;
}

/* `below` is what to enter if it is a folder. */
static int visit(struct tour *tour, const struct stop *stop, struct ordered_name name,
		 const struct branch *below)
{
	int r = catch_up(tour, stop, name.name);

	name.parent = stop->path;
	name.parent_length = stop->length;
	if (r == 0)
		r = tour->visit(tour->planner, &name);
	if (r == 0 && S_ISDIR(name.node->mode) && array_push(&tour->waiting, *below) < 0)
		return error_memory(tour->planner->err);
	return r;
}

static struct branch branch_of(const struct choice *choice)
{
	const struct inode *inode = choice->binding.inode;

	return (struct branch){
		.name = choice->binding.dentry->name,
		.inode = inode,
		.graft = choice->with_graft ? inode->graft : NULL,
		.graft_from = &inode->graft_from,
	};
}

static int visit_choice(struct tour *tour, const struct stop *stop, const struct choice *choice)
{
	struct branch below = branch_of(choice);
	struct ordered_name name = {
		.name = below.name,
		.node = choice->node ? choice->node : choice->binding.inode->node,
		.from = &choice->binding.from,
	};

	return visit(tour, stop, name, &below);
}

static int visit_grafted(struct tour *tour, const struct stop *stop, size_t index)
{
	struct branch below = { .graft_from = stop->branch.graft_from };
	struct ordered_name name = { .from = below.graft_from, .is_grafted = true };

	name.node = folder_node(stop->branch.graft, index, &below.graft);
	name.name = below.name = name.node->name;
	if (stop->branch.inode &&
	    rootfs_find(&tour->planner->tree->fs, stop->branch.inode, name.name))
		return 0;
	return visit(tour, stop, name, &below);
}

static int tour_branch(struct tour *tour, struct branch branch, const char *path)
{
	struct stop stop = {
		.branch = branch, .path = path, .length = strlen(path), .floor = tour->waiting.count
	};
	const struct contents *graft = branch.graft ? branch.graft->contents : NULL;
	const struct choice *choice = first_in(tour->choices, branch.inode);
	size_t next = 0;
	int r = 0;

	while (r == 0) {
		bool has_choice = is_in(tour->choices, choice, branch.inode);

		if (graft && next < graft->count &&
		    (!has_choice ||
		     strcmp(graft->nodes[next].name, choice->binding.dentry->name) < 0))
			r = visit_grafted(tour, &stop, next++);
		else if (has_choice)
			r = visit_choice(tour, &stop, choice++);
		else
			return catch_up(tour, &stop, NULL);
	}
	return r;
}

int order_each_name(struct planner *planner, choice_array *choices, ordered_fn visit_name)
{
	struct tour tour = { .planner = planner, .choices = choices, .visit = visit_name };
	const struct choice *root;
	int r = 0;

	if (choices->count == 0)
		return 0;
	if (add_folders_above(choices) < 0)
		return error_memory(planner->err);
	array_sort(choices, compare_choices);
	fold_repeats(choices);
	/* Any other folder is written wherever something in it is. */
	root = &choices->items[0];
	if (root->node)
		r = visit_name(planner, &(struct ordered_name){ .parent = "",
								.name = ".",
								.node = root->node,
								.from = &root->binding.from });
	if (r == 0)
		r = tour_branch(&tour, branch_of(root), "");
	free(tour.waiting.items);
	return r;
}
