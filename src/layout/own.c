/* The entries of vcpio's own segments, with a guard wherever the kernel would do more than replace
 * a name. */
#include <string.h>

#include "layout/order.h"
#include "layout/parts.h"

#define PATHS_SIZE_MAX (768 * MIB)

/* The tree and its own nodes do not outlive planning, and those have no name. */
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

int planner_guard(struct planner *planner, struct dentry *existing)
{
	struct node guard = { .name = "",
			      .mode = dentry_is(existing, S_IFIFO) ? S_IFSOCK : S_IFIFO };
	char path[NEWC_NAMESIZE_MAX];

	if (!dentry_path(existing, path))
		return error_set(
			planner->err, -EINVAL,
			"%s: with symlinks followed, the name of %s is longer than 4095 bytes",
			planner->kernel.from.label, existing->name);
	dentry_path(existing->parent, path);
	rootfs_unlink(existing);
	return add_entry(planner, arena_string(&planner->plan->arena, path),
			 lasting_node(planner->plan, &guard, existing->name), ENTRY_GUARD);
}

static int check_name(const struct planner *planner, const struct ordered_name *name)
{
	const char *problem = NULL;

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
	return problem ? error_set(planner->err, -EINVAL,
				   "%s: with symlinks followed, the name of %s %s",
				   name->from->label, name->name, problem)
		       : 0;
}

/* Takes the kernel's model through the entry, and adds a guard before it if that is needed. */
static int prepare_way(struct planner *planner, const struct entry *entry,
		       const struct provenance *from)
{
	struct modelled_entry modelled;
	struct dentry *made;
	int r = 0;

	planner->kernel.from = (struct provenance){ .label = from->label, .line = from->line };
	model_foresee(&planner->kernel, entry, &modelled);
	if (unpack_needs_guard(&modelled.member, &modelled.step)) {
		r = planner_guard(planner, modelled.step.existing);
		model_foresee(&planner->kernel, entry, &modelled);
	}
	if (modelled.step.fault == UNPACK_OVER_BUILTIN)
		remarks_add(&planner->plan->stack->remarks, "%s: %s %s", from->label, modelled.name,
			    unpack_fault_text(modelled.step.fault));
	return r == 0 && model_apply(&planner->kernel, entry, &modelled, &made) < 0
		       ? error_memory(planner->err)
		       : r;
}

static int add_name(struct planner *planner, const struct ordered_name *name)
{
	bool is_implied_root = name->node == planner->tree->fs.root_inode.node &&
			       strcmp(name->name, ".") == 0 && !planner->tree->has_explicit_root;
	const struct node *node;
	struct entry entry;
	int r = check_name(planner, name);

	if (r < 0 || name->is_grafted)
		return r < 0 ? r : add_entry(planner, name->parent, name->node, ENTRY_GRAFTED);
	node = lasting_node(planner->plan, name->node, name->name);
	if (!node)
		return error_memory(planner->err);
	entry = entry_of(name->parent, node);
	r = prepare_way(planner, &entry, name->from);
	return r < 0 ? r
		     : add_entry(planner, name->parent, node, is_implied_root ? ENTRY_IMPLIED : 0);
}

int planner_write(struct planner *planner, choice_array *choices)
{
	return order_each_name(planner, choices, add_name);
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
