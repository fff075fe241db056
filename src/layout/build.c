#include "layout/build.h"

/* The other files have been summed as they were loaded. */
static int sum_moved_members(struct plan *plan, const struct rules *rules, struct error *err)
{
	const struct part *front = &plan->parts.items[0];
	int r = 0;

	for (uint32_t i = 0; r == 0 && front->kind == PART_ENTRIES && i < front->count; i++) {
		struct node *node = (struct node *)plan->entries.items[front->first + i].node;

		if (S_ISREG(node->mode) && node->flags & NODE_MEMBER)
			r = node_admit_file(node, rules, err);
	}
	return r;
}

static void remark_on_rules(const struct rules *rules, struct remarks *remarks)
{
	array_each(exclude, &rules->excludes)
		if (!exclude->has_matched)
			remarks_add(remarks, "--exclude %s matches nothing", exclude->glob);
}

int plan_build(const struct build_request *request, struct plan **result, struct error *err)
{
	const struct rules *rules = &request->recipe->rules;
	AUTO(plan) struct plan *plan = NULL;
	AUTO(tree) struct tree *tree = NULL;
	struct stack *stack;
	int r = stack_load(request->recipe, request->previous ? request->previous->stack : NULL,
			   request->watcher, &stack, err);

	if (r < 0)
		return r;
	plan = plan_new(stack);
	r = plan ? tree_merge(stack, rules, &tree, err) : error_memory(err);
	if (r == 0)
		r = plan_segments(plan, tree, rules, &request->options, err);
	if (r == 0)
		r = plan_check(plan, tree, &request->options, err);
	if (r == 0)
		r = sum_moved_members(plan, rules, err);
	if (r < 0)
		return r;
	remark_on_rules(rules, &stack->remarks);
	*result = TAKE(plan);
	return 0;
}
