/*
 * Planning: which segments make the kernel arrive at a tree. An initramfs among the sources is
 * forwarded as it is, so that its bytes can be cloned. vcpio's own entries go into the slots
 * before, between and behind such layers, each into the slot where its own layer stands.
 *
 * The planner keeps a model of what the kernel has unpacked so far, and writes what that lacks.
 * Take a compressed base with the hard links bin/a and bin/b and with lib -> usr/lib, under an
 * overlay with bin/a, lib/x.ko and microcode. Its plan has three parts:
 *
 *   entries    the microcode and its folders, since the kernel looks for early files only before
 *              the first compressed byte (front.c)
 *   forwarded  all of the base, less any early file that is out of date (forward.c)
 *   entries    bin, a guard for bin/a, bin/a, usr, usr/lib and usr/lib/x.ko (own.c)
 *
 * The guard is a FIFO that makes the kernel unlink bin/a, which it would otherwise overwrite in
 * place, and bin/b with it. There is no entry for lib, since that would destroy the symlink.
 * check.c then unpacks the plan into a fresh model, so that a mistake here is never a wrong image.
 */
#include "plan/planner.h"

#include "plan/streams.h"

struct slots {
	choice_array *choices; /* one more than there are forwarded layers */
	unsigned *of_layer;    /* a forwarded layer's is the one before it */
	size_t count;
};

static void slots_cleanup(struct slots *slots)
{
	for (size_t i = 0; slots->choices && i < slots->count; i++)
		free(slots->choices[i].items);
	free(slots->choices);
	free(slots->of_layer);
}

static int assign(struct slots *slots, const struct tree *tree, const struct dentry *dentry)
{
	const struct inode *inode = dentry->inode;
	struct choice choice = { .binding = binding_of(dentry), .node = inode->node };
	struct choice graft = { .binding = choice.binding, .with_graft = true };
	/* A folder keeps the provenance of its first entry, but must come behind its last. */
	unsigned layer = MAX(dentry->from.layer, inode->restated_in);

	if (dentry->from.layer > 0 && layer > tree->common_layers &&
	    !(inode->node->flags & (NODE_MEMBER | NODE_BUILTIN)) &&
	    array_push(&slots->choices[slots->of_layer[layer]], choice) < 0)
		return -ENOMEM;
	return inode->graft_from.layer > tree->common_layers && inode_count_grafted(inode) > 0
		       ? array_push(&slots->choices[slots->of_layer[inode->graft_from.layer]],
				    graft)
		       : 0;
}

static int slots_fill(struct slots *slots, const struct tree *tree)
{
	const struct stack *stack = tree->stack;

	slots->count = 1;
	slots->of_layer = calloc(stack->layers.count + 2, sizeof(*slots->of_layer));
	if (!slots->of_layer)
		return -ENOMEM;
	for (size_t i = tree->common_layers; i < stack->layers.count; i++) {
		slots->of_layer[i + 1] = slots->count - 1;
		slots->count += layer_forwarded(&stack->layers.items[i]) != NULL;
	}
	slots->of_layer[stack->layers.count + 1] = slots->count - 1; /* the needs */
	slots->choices = calloc(slots->count, sizeof(*slots->choices));
	if (!slots->choices || assign(slots, tree, &tree->fs.root) < 0)
		return -ENOMEM;
	array_each(dentry, &tree->fs.dentries)
		if (dentry_is_alive(*dentry) && assign(slots, tree, *dentry) < 0)
			return -ENOMEM;
	return 0;
}

static const struct node *kernels_node(const struct planner *planner, const struct dentry *dentry)
{
	const struct dentry *there = rootfs_counterpart(&planner->kernel, dentry);

	return there ? there->inode->node : NULL;
}

/* Drops what has been moved to the front, unless a member has come over that since. */
static void drop_written(const struct planner *planner, choice_array *choices)
{
	size_t kept = 0;

	array_each(choice, choices) {
		const struct node *there =
			choice->node ? kernels_node(planner, choice->binding.dentry) : NULL;

		if (!there || there->flags & (NODE_MEMBER | NODE_BUILTIN) ||
		    !node_is_alike(there, choice->node))
			choices->items[kept++] = *choice;
	}
	choices->count = kept;
}

static int add_root(const struct planner *planner, choice_array *choices)
{
	const struct dentry *root = &planner->tree->fs.root;

	return array_push(choices, ((struct choice){ .binding = binding_of(root),
						     .node = root->inode->node }));
}

static int add_slot_before(struct planner *planner, choice_array *choices, unsigned layer)
{
	const struct tree *tree = planner->tree;
	size_t first = planner->plan->entries.count;
	int r;

	drop_written(planner, choices);
	/* Members need their way as it was when they were merged, whatever later layers did. */
	array_each(passed, &tree->routes[layer - 1].passed) {
		struct choice choice = { .binding = *passed, .node = passed->inode->node };
		const struct node *there = kernels_node(planner, passed->dentry);
		bool is_there = there && (S_ISDIR(there->mode) ? S_ISDIR(choice.node->mode)
							       : node_is_alike(there, choice.node));

		if (!is_there && array_push(choices, choice) < 0)
			return error_memory(planner->err);
	}
	/*
	 * The implied root joins the first entries that there are. Alone, it would pass for the
	 * main archive with readers that unpack only one.
	 */
	if (choices->count > 0 && !tree->has_explicit_root &&
	    !(tree->fs.root_inode.node->flags & NODE_MEMBER) &&
	    !model_has_root(&planner->kernel, tree) && add_root(planner, choices) < 0)
		return error_memory(planner->err);
	r = planner_write(planner, choices);
	return r < 0 ? r : planner_forward(planner, layer, first);
}

static int add_last_slot(struct planner *planner, choice_array *choices)
{
	struct plan *plan = planner->plan;
	const struct codec *codec = plan->parts.count > 0 ? array_last(&plan->parts)->codec : NULL;
	size_t first = plan->entries.count;
	/* The root may be missing, or an initramfs may have brought one that does not count. */
	bool lacks_root = !model_has_root(&planner->kernel, planner->tree);
	int r = 0;

	drop_written(planner, choices);
	/* Raw bytes behind compressed ones stop other readers: too much for an implied root. */
	if (lacks_root && choices->count == 0 && codec && !planner->tree->has_explicit_root)
		r = array_push(&plan->parts, root_stream_part(codec));
	else if (lacks_root ||
		 (choices->count == 0 && plan->parts.count == 0 && !plan_continues(plan)))
		r = add_root(planner, choices);
	r = r < 0 ? error_memory(planner->err) : planner_write(planner, choices);
	return r == 0 && (plan->entries.count > first || plan_continues(plan))
		       ? planner_close_part(planner, first, false)
		       : r;
}

/* No entry removes a name, and the kernel puts nothing in the place of a folder that has any. */
static int check_replacements(const struct tree *tree, struct error *err)
{
	char path[NEWC_NAMESIZE_MAX];

	array_each(replacement, &tree->replacements) {
		if (!set_has(&tree->entered, (uintptr_t)replacement->folder.inode))
			continue;
		dentry_path(replacement->folder.dentry, path);
		return tree_conflict_unless_flat(&replacement->by, path,
						 "cannot replace a folder that is not empty",
						 &replacement->folder, err);
	}
	return 0;
}

/* A bootconfig counts only at the very end of an image, so the last layer's goes there. */
static int add_bootconfig(struct plan *plan)
{
	struct part part = { .kind = PART_BOOTCONFIG, .stays_raw = true };

	array_each(layer, &plan->tree->stack->layers) {
		const struct initramfs *initramfs = layer->initramfs;

		if (!initramfs || initramfs->bootconfig == initramfs->bytes->size)
			continue;
		part.image = initramfs->bytes;
		part.offset = initramfs->bootconfig;
		part.size = part.image->size - part.offset;
	}
	return part.image ? array_push(&plan->parts, part) : 0;
}

static int add_marker(struct plan *plan)
{
	struct part only = plan->parts.items[0];

	if (plan->parts.count > 1 || only.kind != PART_ENTRIES)
		return 0;
	plan->parts.items[0] = marker_part();
	return array_push(&plan->parts, only);
}

/* Most readers stop at the first trailer, and would so miss all of a host's own files. */
static void leave_open(struct part *last)
{
	last->stays_open = last->kind == PART_ENTRIES && last->count > 0 && !last->stays_raw;
}

/* When it has unpacked everything, the kernel gives each folder's mtime to what then has its name.
 */
static int check_common_folders(const struct planner *planner)
{
	array_each(dentry, &planner->tree->fs.dentries)
		if (!dentry_is(*dentry, S_IFDIR) &&
		    dentry_is(rootfs_counterpart(&planner->kernel, *dentry), S_IFDIR))
			return error_set(planner->err, -ENOTRECOVERABLE,
					 "%s replaces a folder of the common sources",
					 (*dentry)->name);
	return 0;
}

/* A decompressor goes on from one stream into the next only if no NULs lie between. */
static void join_streams(struct plan *plan, const struct codec *compression)
{
	for (struct part *part = plan->parts.items; part < array_last(&plan->parts); part++) {
		bool ends_image =
			part[1].image != part->image || part[1].offset != part->offset + part->size;

		if (!part->codec || part->codec != part_codec(&part[1], compression) || !ends_image)
			continue;
		part->size -= part->nuls;
		part->nuls = 0;
	}
}

int plan_segments(struct plan *plan, const struct tree *tree, const struct rules *rules,
		  const struct plan_options *options, struct error *err)
{
	struct planner planner = {
		.tree = tree, .rules = rules, .options = options, .plan = plan, .err = err
	};
	AUTO(slots) struct slots slots = { 0 };
	struct part tail = { .kind = PART_FORWARDED,
			     .image = tail_image(),
			     .size = tail_image()->size,
			     .codec = &codec_gzip };
	bool needs_tail = options->ends_compressed;
	int r = check_replacements(tree, err);

	if (r < 0)
		return r;
	plan->names_inodes = options->codec != NULL;
	plan->is_common = options->is_common;
	plan->is_host_half = tree->common != NULL;
	plan->inodes = tree->common ? HOST_INODES : 0;
	r = model_begin(&planner.kernel, tree) < 0 || slots_fill(&slots, tree) < 0
		    ? error_memory(err)
	    : tree->common ? check_common_folders(&planner)
			   : planner_place_early(&planner);
	for (unsigned layer = tree->common_layers + 1; r == 0 && layer <= tree->stack->layers.count;
	     layer++)
		if (layer_forwarded(&tree->stack->layers.items[layer - 1]))
			r = add_slot_before(&planner, &slots.choices[slots.of_layer[layer]], layer);
	if (r == 0)
		r = add_last_slot(&planner, &slots.choices[slots.count - 1]);
	rootfs_cleanup(&planner.kernel);
	if (r < 0)
		return r;
	array_each(part, &plan->parts)
		needs_tail &= !part->codec;
	if ((options->leads_with_marker && add_marker(plan) < 0) ||
	    (needs_tail && array_push(&plan->parts, tail) < 0) ||
	    (!options->is_common && add_bootconfig(plan) < 0))
		return error_memory(err);
	join_streams(plan, options->codec);
	if (options->is_common)
		leave_open(array_last(&plan->parts));
	return 0;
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
		r = plan_sum_files(plan, options->previous, err);
	if (r == 0 && recipe->twins.folder)
		r = plan_find_twins(plan, recipe, err);
	if (r < 0)
		return r;
	if (!options->is_common)
		tree_drop_names(tree);
	array_each(layer, &plan->tree->stack->layers)
		if (layer->container && !layer->container->file.source.steady)
			plan->newest_ctime =
				MAX(plan->newest_ctime, layer->container->file.source.stamp.ctime);
	recipe_warn_of_idle_excludes(recipe, &tree->stack->diagnostics);
	*result = TAKE(plan);
	return 0;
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
