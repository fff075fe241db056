#include "layout/build.h"

#include "layout/parts.h"
#include "layout/twins.h"

/* The other files have been summed as they were loaded. */
static int sum_contained_files(struct plan *plan, const struct rules *rules, struct error *err)
{
	array_each(entry, &plan->entries) {
		struct node *node;
		int r;

		if (!S_ISREG(entry->node->mode) || !(entry->node->flags & NODE_IN_IMAGE) ||
		    entry->size == 0)
			continue;
		entry->node = node = plan_keep_node(plan, entry->node);
		r = node ? node_admit_file(node, rules, err) : error_memory(err);
		if (r < 0)
			return r;
	}
	return 0;
}

static void note_containers(struct plan *plan)
{
	array_each(layer, &plan->stack->layers)
		if (layer->container && !layer->container->file.source.steady)
			plan->newest_ctime =
				MAX(plan->newest_ctime, layer->container->file.source.stamp.ctime);
}

int plan_load_sources(const struct build_request *request, struct stack **result, struct error *err)
{
	struct load_request load = { .recipe = request->recipe,
				     .previous =
					     request->previous ? request->previous->stack : NULL,
				     .watcher = request->watcher,
				     .last = request->last,
				     .common = request->common ? request->common->stack : NULL };

	return stack_load(&load, result, err);
}

int plan_build_from(const struct build_request *request, struct stack *stack, struct plan **result,
		    struct error *err)
{
	const struct rules *rules = &request->recipe->rules;
	AUTO(plan) struct plan *plan = plan_new(stack);
	AUTO(tree) struct tree *tree = NULL;
	int r;

	if (plan && request->common)
		plan->common = plan_hold(request->common);
	r = plan ? tree_merge(stack, rules, &tree, err) : error_memory(err);
	if (r == 0)
		r = plan_segments(plan, tree, rules, &request->options, err);
	if (r == 0)
		r = plan_check(plan, tree, &request->options, err);
	if (r == 0 && rules->crc)
		r = sum_contained_files(plan, rules, err);
	if (r == 0 && rules->twins.folder)
		r = plan_find_twins(plan, rules, err);
	if (r < 0)
		return r;
	note_containers(plan);
	rules_remark_on_excludes(rules, &stack->remarks);
	*result = TAKE(plan);
	return 0;
}

int plan_build(const struct build_request *request, struct plan **result, struct error *err)
{
	struct stack *stack;
	int r = plan_load_sources(request, &stack, err);

	return r < 0 ? r : plan_build_from(request, stack, result, err);
}
