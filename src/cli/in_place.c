#include "cli/in_place.h"

#include "tree/read.h"

static bool is_target(const struct container *container, const struct target *target)
{
	return container && target->exists &&
	       container->file.source.stamp.dev == target->st.st_dev &&
	       container->file.source.stamp.ino == target->st.st_ino;
}

/* A source may be replaced only by an archive that holds all of it. */
static int check_replaceable(const struct layer *layer, const struct target *target,
			     struct error *err)
{
	if (!layer->initramfs || layer->container->format == FORMAT_UKI)
		return error_set(err, -EINVAL,
				 "%s: is a %s, and would be replaced by a bare initramfs; choose "
				 "another output",
				 target->label, layer->initramfs ? "UKI" : "tar");
	if (layer->initramfs->is_flattened && layer->drops_members)
		return error_set(err, -EINVAL,
				 "%s: would lose what is dropped from it; --exclude that, or "
				 "choose another output",
				 target->label);
	return 0;
}

int in_place_check(const struct stack *stack, const struct target *target, struct error *err)
{
	array_each(layer, &stack->layers)
		if (is_target(layer->container, target) &&
		    check_replaceable(layer, target, err) < 0)
			return err->code;
	return 0;
}

/* The output's layer, if there are others, and they give nothing that is outside the tree. */
static const struct layer *find_base(const struct stack *stack, const struct target *target)
{
	const struct layer *base = NULL;

	array_each(layer, &stack->layers) {
		if (layer_forwarded(layer) && is_target(layer->container, target))
			base = layer;
		else if (layer->initramfs &&
			 layer->initramfs->bootconfig < layer->initramfs->bytes->size)
			return NULL;
	}
	return stack->layers.count > 1 ? base : NULL;
}

static int unpack_alike(const struct image *a, const struct image *b, bool *are_alike,
			struct error *err)
{
	struct cpio_input input_a = image_as_input(a), input_b = image_as_input(b);
	struct findings ignored = { 0 }, differences = { 0 };
	AUTO(unpacked) struct unpacked tree_a;
	AUTO(unpacked) struct unpacked tree_b;
	int r;

	unpacked_init(&tree_a);
	unpacked_init(&tree_b);
	r = verify_unpack(&input_a, true, &tree_a, &ignored, err);
	if (r == 0)
		r = verify_unpack(&input_b, true, &tree_b, &ignored, err);
	if (r == 0)
		verify_compare(&tree_a, &tree_b, &differences);
	*are_alike = differences.errors == 0;
	return r;
}

int in_place_drop_repeats(struct build *build, struct settings *settings,
			  const struct target *target, struct error *err)
{
	const struct stack *stack = build->layout->plan->stack;
	const struct layer *base = find_base(stack, target);
	bool adds_nothing = false, is_private = stack->is_private;
	int r = base ? unpack_alike(base->initramfs->bytes, build->image, &adds_nothing, err) : 0;

	if (r < 0 || !adds_nothing)
		return r;
	recipe_keep_only(&settings->recipe, base - stack->layers.items);
	r = build_plan(build, settings, err);
	if (r == 0)
		build->layout->image.is_private |= is_private;
	return r;
}
