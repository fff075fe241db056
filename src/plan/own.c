/*
 * The entries of vcpio's own segments, in the bytewise order of their whole names, with a guard
 * wherever the kernel would do more than replace a name.
 */
#include <string.h>
#include <sys/sysmacros.h>

#include "plan/planner.h"

static struct dentry *mirror(struct rootfs *kernel, const struct dentry *dentry)
{
	struct dentry *folder = dentry->parent ? mirror(kernel, dentry->parent) : NULL;

	if (!dentry->parent)
		return &kernel->root;
	return dentry_is(folder, S_IFDIR) ? rootfs_child(kernel, folder, dentry->name) : NULL;
}

/* A host's tree and the common one can differ only at these names, so the rest stay below. */
int model_begin(struct rootfs *kernel, const struct tree *tree)
{
	rootfs_init(kernel);
	if (tree->common) {
		rootfs_lay_over(kernel, &tree->common->fs, true);
		array_each(dentry, &tree->fs.dentries)
			mirror(kernel, *dentry);
		array_each(dentry, &tree->common->placed)
			mirror(kernel, *dentry);
	}
	return builtin_unpack(kernel) < 0 || kernel->lacks_memory ? -ENOMEM : 0;
}

/* Leaves out hard links: vcpio's own lie within one segment, and nothing overrides them. */
void model_foresee(struct rootfs *kernel, const struct entry *entry,
		   struct modelled_entry *modelled)
{
	const struct node *node = entry->node;
	dev_t rdev = mode_is_device(node->mode) ? node->rdev : 0;

	modelled->member = (struct cpio_member){
		.header = { .mode = node->mode,
			    .nlink = 1,
			    .size = node->size,
			    .rdev_major = major(rdev),
			    .rdev_minor = minor(rdev) },
		.name = entry_name(entry, modelled->name),
		.target = S_ISLNK(node->mode) ? node->target : NULL,
	};
	unpack_foresee(&(struct unpack){ .fs = kernel }, &modelled->member, &modelled->step);
}

int model_apply(struct rootfs *kernel, const struct entry *entry,
		const struct modelled_entry *modelled, struct dentry **made)
{
	int r = unpack_apply(&(struct unpack){ .fs = kernel }, &modelled->member, &modelled->step,
			     made);

	if (r == 0 && *made)
		(*made)->inode->node = entry->node;
	return r;
}

bool model_has_root(const struct rootfs *kernel, const struct tree *tree)
{
	const struct node *there = kernel->root_inode.node, *wanted = tree->fs.root_inode.node;

	return there->mode == wanted->mode && there->uid == wanted->uid &&
	       there->gid == wanted->gid;
}

/* A name whose turn has come to be written. */
struct ordered_name {
	const char *parent; /* lasts as long as the plan */
	size_t parent_length;
	const char *name;
	const struct node *node;
	const struct provenance *from;
	bool is_grafted;
};

#define PATHS_SIZE_MAX (768 * MIB)

/* The node under `name`, copied if need be: the tree's own are nameless, and go with its names. */
static const struct node *lasting_node(struct plan *plan, const struct node *node, const char *name)
{
	struct node *kept;

	if (strcmp(node->name, name) == 0)
		return node;
	kept = plan_keep_node(plan, node);
	if (!kept ||
	    (S_ISLNK(node->mode) && !(kept->target = arena_string(&plan->arena, node->target))))
		return NULL;
	return (kept->name = arena_string(&plan->arena, name)) ? kept : NULL;
}

static int add_entry(struct planner *planner, const char *parent, const struct node *node,
		     unsigned flags)
{
	struct entry entry;

	if (!parent || !node)
		return error_memory(planner->err);
	entry = entry_of(parent, node);
	entry.flags |= flags;
	return array_push(&planner->plan->entries, entry) < 0 ? error_memory(planner->err) : 0;
}

static int add_guard(struct planner *planner, struct dentry *existing, const struct node *guard)
{
	char path[NEWC_NAMESIZE_MAX];

	if (!dentry_path(existing, path))
		return error_set(
			planner->err, -EINVAL,
			"%s: with symlinks followed, the name of %s is longer than 4095 bytes",
			planner->kernel.from.label, existing->name);
	dentry_path(existing->parent, path);
	rootfs_unlink(existing);
	return add_entry(planner, arena_string(&planner->plan->arena, path),
			 lasting_node(planner->plan, guard, existing->name), ENTRY_GUARD);
}

int planner_guard(struct planner *planner, struct dentry *existing)
{
	/* 3cpio opens what has the name of a file, and would wait at a FIFO for ever. */
	bool is_host_half = planner->plan->is_host_half;
	mode_t usual = is_host_half ? S_IFSOCK : S_IFIFO, other = is_host_half ? S_IFIFO : S_IFSOCK;
	struct node guard = { .name = "", .mode = dentry_is(existing, usual) ? other : usual };

	return add_guard(planner, existing, &guard);
}

int planner_guard_folder(struct planner *planner, struct dentry *existing,
			 const struct newc_header *folder)
{
	struct node guard = { .name = "",
			      .mode = folder->mode,
			      .uid = folder->uid,
			      .gid = folder->gid,
			      .mtime = folder->mtime };
	/* A folder straight over a symlink would look like a mistake to `verify`. */
	int r = dentry_is(existing, S_IFLNK) ? planner_guard(planner, existing) : 0;

	/* The guard's mtime might go to a later file of that name, and a whole plan may need none.
	 */
	if (planner->plan->is_host_half)
		return error_set(planner->err, -ENOTRECOVERABLE,
				 "its folder %s replaces a file of the common sources",
				 existing->name);
	return r < 0 ? r : add_guard(planner, existing, &guard);
}

static int check_name(const struct planner *planner, const struct ordered_name *name)
{
	const char *problem;

	if (planner->plan->arena.size > PATHS_SIZE_MAX ||
	    planner->plan->entries.count > ENTRIES_MAX)
		return error_set(planner->err, -E2BIG,
				 "%s: makes more than %d entries, or 768 MiB of names",
				 name->from->label, ENTRIES_MAX);
	if (name->parent_length > NEWC_NAME_MAX - NAME_MAX - 1 &&
	    name->parent_length + 1 + strlen(name->name) > NEWC_NAME_MAX)
		problem = "is longer than 4095 bytes, and the kernel would drop it";
	else if (name->parent_length == 0 && strcmp(name->name, NEWC_TRAILER) == 0)
		problem = "ends a cpio archive";
	else
		return 0;
	return error_set(planner->err, -EINVAL, "%s: with symlinks followed, the name of %s %s",
			 name->from->label, name->name, problem);
}

/* Takes the kernel's model through the entry, and adds a guard before it if that is needed. */
static int add_name(struct planner *planner, const struct ordered_name *name)
{
	const struct provenance *from = name->from;
	bool is_implied_root = name->node == planner->tree->fs.root_inode.node &&
			       strcmp(name->name, ".") == 0 && !planner->tree->has_explicit_root;
	struct modelled_entry modelled;
	const struct node *node;
	struct dentry *made;
	struct entry entry;
	int r = check_name(planner, name);

	if (r < 0 || name->is_grafted)
		return r < 0 ? r : add_entry(planner, name->parent, name->node, ENTRY_GRAFTED);
	node = lasting_node(planner->plan, name->node, name->name);
	if (!node)
		return error_memory(planner->err);
	entry = entry_of(name->parent, node);
	planner->kernel.from = (struct provenance){ .label = from->label, .line = from->line };
	model_foresee(&planner->kernel, &entry, &modelled);
	if (unpack_needs_guard(&modelled.member, &modelled.step)) {
		r = planner_guard(planner, modelled.step.existing);
		if (r < 0)
			return r;
		model_foresee(&planner->kernel, &entry, &modelled);
	}
	if (modelled.step.fault == UNPACK_OVER_BUILTIN)
		diagnose_warning(&planner->plan->tree->stack->diagnostics, "entry-fault",
				 modelled.name, "%s: %s %s", from->label, modelled.name,
				 unpack_fault_text(modelled.step.fault));
	if (model_apply(&planner->kernel, &entry, &modelled, &made) < 0)
		return error_memory(planner->err);
	return add_entry(planner, name->parent, node, is_implied_root ? ENTRY_IMPLIED : 0);
}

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
		r = add_name(tour->planner, &name);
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
		bool has_choice = branch.inode && choice <= array_last(tour->choices) &&
				  choice->binding.dentry->folder == branch.inode;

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

int planner_write(struct planner *planner, choice_array *choices)
{
	struct tour tour = { .planner = planner, .choices = choices };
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
		r = add_name(planner, &(struct ordered_name){ .parent = "",
							      .name = ".",
							      .node = root->node,
							      .from = &root->binding.from });
	if (r == 0)
		r = tour_branch(&tour, branch_of(root), "");
	free(tour.waiting.items);
	return r;
}

/* The filler is the root as it is going to be, so that repeating it changes nothing. */
int planner_close_part(struct planner *planner, size_t first, bool stays_raw)
{
	struct plan *plan = planner->plan;
	struct part part = { .kind = PART_ENTRIES,
			     .first = first,
			     .count = plan->entries.count - first,
			     .filler = plan->entries.count,
			     .stays_raw = stays_raw };
	int r = add_entry(planner, "", lasting_node(plan, planner->tree->fs.root_inode.node, "."),
			  0);

	return r == 0 && plan_add_entries(plan, &part, planner->rules) < 0
		       ? error_memory(planner->err)
		       : r;
}
