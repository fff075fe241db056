#include "source/stack.h"

#include "base/text.h"

struct stack *stack_new(void)
{
	struct stack *stack = calloc(1, sizeof(*stack));

	if (stack)
		stack->diagnostics.keeps = true;
	return stack;
}

void stack_free(struct stack *stack)
{
	if (!stack)
		return;
	for (size_t i = stack->common ? stack->common->layers.count : 0; i < stack->layers.count;
	     i++) {
		free(stack->layers.items[i].items.items);
		container_release(stack->layers.items[i].container);
	}
	array_each(scan, &stack->scans)
		scan_free(*scan);
	free(stack->wants.items);
	free(stack->layers.items);
	free(stack->scans.items);
	table_cleanup(&stack->scans_by_place);
	table_cleanup(&stack->containers_by_stamp);
	diagnostics_cleanup(&stack->diagnostics);
	tracked_cleanup(&stack->tracked);
	arena_cleanup(&stack->arena);
	free(stack);
}

int stack_each_contents(const struct stack *stack, scan_contents_fn visit, void *context)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < stack->scans.count; i++)
		r = folder_each_contents(&stack->scans.items[i]->root, visit, context);
	return r;
}

int stack_add_want(struct stack *stack, const struct recipe *recipe, struct want want,
		   struct error *err)
{
	bool is_path =
		(want.kind == WANT_PROGRAM || want.kind == WANT_LIBRARY) && strchr(want.name, '/');
	AUTO_FREE char *name = NULL;

	if (!is_path && !want_is_module_file(&want))
		name = strdup(want.name);
	else if (is_path && stack->places.sysroot)
		name = path_absolute("/", want.name + (text_starts_with(want.name, "./") ? 2 : 0));
	else
		name = want.line ? recipe_locate(recipe, want.name)
				 : path_absolute(recipe->cwd, want.name);
	want.name = name ? arena_string(&stack->arena, name) : NULL;
	return want.name && array_push(&stack->wants, want) == 0 ? 0 : error_memory(err);
}

/* The streams that vcpio adds for the root or for lsinitramfs have nothing of anyone's. */
static bool has_entries(const struct initramfs *initramfs, const struct indexed_segment *segment)
{
	for (uint32_t i = segment->first; i < segment->first + segment->count; i++)
		if (!member_is_trailer(&initramfs->members.items[i]) &&
		    !member_is_filler(&initramfs->members.items[i]))
			return true;
	return false;
}

const struct codec *stack_codec(const struct stack *stack, bool of_flattened_only)
{
	const struct codec *codec = NULL;

	array_each(layer, &stack->layers)
		for (size_t i = 0; layer->initramfs && i < layer->initramfs->segments.count; i++) {
			const struct indexed_segment *indexed =
				&layer->initramfs->segments.items[i];

			if (indexed->segment.codec && has_entries(layer->initramfs, indexed) &&
			    (!of_flattened_only || layer->initramfs->is_flattened))
				codec = indexed->segment.codec;
		}
	return codec;
}

uint64_t stack_size_of_images(const struct stack *stack)
{
	uint64_t size = 0;

	array_each(layer, &stack->layers)
		size += layer->initramfs ? layer->initramfs->bytes->size : 0;
	return size;
}
