#include "source/stack.h"

void stack_free(struct stack *stack)
{
	if (!stack)
		return;
	for (size_t i = stack_source_count(stack->common); i < stack->layers.count; i++) {
		free(stack->layers.items[i].items.items);
		container_release(stack->layers.items[i].container);
	}
	array_each(scan, &stack->scans)
		scan_free(*scan);
	needs_release(stack->needs);
	free(stack->layers.items);
	free(stack->scans.items);
	table_cleanup(&stack->scans_by_place);
	table_cleanup(&stack->containers_by_stamp);
	remarks_cleanup(&stack->remarks);
	tracked_cleanup(&stack->tracked);
	arena_cleanup(&stack->arena);
	free(stack);
}

bool stack_tracked_changed(const struct stack *stack)
{
	return tracked_changed(&stack->tracked) || needs_changed(stack->needs);
}

int stack_each_contents(const struct stack *stack, scan_contents_fn visit, void *context)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < stack->scans.count; i++)
		r = folder_each_contents(&stack->scans.items[i]->root, visit, context);
	return r;
}
