/* Forwarding an initramfs: the ranges of it that go into the image, and the guards before them. */
#include "plan/planner.h"

struct forwarder {
	struct planner *planner;
	const struct initramfs *initramfs;
	const struct route *route;
	size_t unplaced; /* the next of the route's */
	struct unpack unpack;
	struct table cuts; /* of members */
	bool is_open;      /* a member has been kept since the last trailer */
};

static const struct unplaced *take_unplaced(struct forwarder *forwarder,
					    const struct cpio_member *member)
{
	const struct route *route = forwarder->route;

	if (forwarder->unplaced == route->unplaced.count ||
	    route->unplaced.items[forwarder->unplaced].member != member)
		return NULL;
	return &route->unplaced.items[forwarder->unplaced++];
}

/* A copy that could not be cut out may have overwritten the one at the front. */
static bool is_still_needed(const struct forwarder *forwarder, const struct cpio_member *member)
{
	const struct dentry *wanted = rootfs_descend(&forwarder->planner->tree->fs, member->name);
	const struct dentry *there = rootfs_descend(&forwarder->planner->kernel, member->name);
	const struct node *node = dentry_is(wanted, S_IFREG) && !wanted->inode->is_packed
					  ? wanted->inode->node
					  : NULL;

	return node && node->flags & NODE_MEMBER && node->image == forwarder->initramfs->bytes &&
	       node->offset == member->data_offset &&
	       !(there && node_is_alike(there->inode->node, node));
}

/* Cutting one name of a hard link out might leave the others without their data. */
static bool can_cut(const struct cpio_member *member)
{
	return !member->packed && (member->header.nlink < 2 || S_ISDIR(member->header.mode));
}

static int cut(struct forwarder *forwarder, const struct cpio_member *member)
{
	return set_add(&forwarder->cuts, (uintptr_t)member) < 0
		       ? error_memory(forwarder->planner->err)
		       : 0;
}

/* `is_dissolving` for a microcode archive whose files have gone to the front. */
static int add_member(struct forwarder *forwarder, const struct cpio_member *member,
		      bool is_dissolving)
{
	const struct unplaced *unplaced = take_unplaced(forwarder, member);
	struct planner *planner = forwarder->planner;
	struct unpack_step step;
	struct dentry *made, *in_the_way;
	bool is_dropped = unplaced && unplaced->fate == FATE_DROPPED;
	int r = 0;

	if (unplaced && unplaced->fate == FATE_THROUGH)
		return can_cut(member) ? cut(forwarder, member)
				       : tree_conflict(&planner->kernel.from, member->name,
						       unpack_fault_text(UNPACK_KILLS_SYMLINK),
						       &unplaced->symlink, planner->err);
	if (planner->moves_early && member_is_early(member) && can_cut(member) &&
	    !is_still_needed(forwarder, member))
		return cut(forwarder, member);
	/* A trailer goes only if it would close nothing. */
	if (is_dissolving && !member_is_early(member) &&
	    (member_is_trailer(member)
		     ? !forwarder->is_open
		     : member_is_marker(member) ||
			       planner_has_moved(planner, forwarder->initramfs, member)))
		return cut(forwarder, member);
	unpack_foresee(&forwarder->unpack, member, &step);
	in_the_way = step.fault == UNPACK_SLASH_OVER_OTHER ? step.existing : step.symlink;
	if (!unplaced && in_the_way && in_the_way->from.layer != planner->kernel.from.layer) {
		if (planner_guard_folder(planner, in_the_way, &member->header) < 0)
			return planner->err->code;
		unpack_foresee(&forwarder->unpack, member, &step);
	}
	/* What was written ahead of it has given it a folder that it lacked, or is in its way. */
	if (is_dropped != unpack_drops(step.fault) && can_cut(member))
		return cut(forwarder, member);
	if (is_dropped && !unpack_drops(step.fault))
		return error_set(planner->err, -EEXIST,
				 "%s: %s has no folder of its own, but would land in one of "
				 "another source's; pack it with its folders",
				 planner->kernel.from.label, member->name);
	if (step.existing && unpack_needs_guard(member, &step) &&
	    step.existing->from.layer != planner->kernel.from.layer) {
		r = planner_guard(planner, step.existing);
		unpack_foresee(&forwarder->unpack, member, &step);
	}
	forwarder->is_open = !member_is_trailer(member);
	planner->plan->count += !member_is_trailer(member) && !member_is_filler(member);
	return r == 0 && unpack_apply(&forwarder->unpack, member, &step, &made) < 0
		       ? error_memory(planner->err)
		       : r;
}

static bool is_all_raw_so_far(const struct plan *plan)
{
	return plan->parts.count == 0 ? !plan->is_host_half : array_last(&plan->parts)->stays_raw;
}

/* Each segment takes the NULs behind it along, so an initramfs that is not cut stays as it was. */
static int add_segment(struct forwarder *forwarder, const struct indexed_segment *indexed)
{
	const struct initramfs *initramfs = forwarder->initramfs;
	const struct cpio_segment *segment = &indexed->segment;
	uint64_t end = indexed < array_last(&initramfs->segments) ? indexed[1].segment.offset
								  : initramfs->bootconfig;
	struct plan *plan = forwarder->planner->plan;
	struct part part = {
		.kind = PART_FORWARDED,
		.first = indexed->first,
		.stays_raw = is_all_raw_so_far(plan) && segment_is_for_early(initramfs, indexed),
		.image = initramfs->bytes,
		.offset = segment->offset,
		.codec = segment->codec,
		.initramfs = initramfs,
		.is_uneven = segment->unpacked_size % NEWC_ALIGN != 0,
	};

	for (uint32_t i = indexed->first; i < indexed->first + indexed->count; i++) {
		const struct cpio_member *member = &initramfs->members.items[i];

		if (!set_has(&forwarder->cuts, (uintptr_t)member))
			continue;
		part.count = i - part.first;
		part.size = member->offset - part.offset;
		if (part.size > 0 && array_push(&plan->parts, part) < 0)
			return -ENOMEM;
		part.follows_cut |= part.size > 0;
		part.first = i + 1;
		part.offset = member_end(member);
	}
	part.count = indexed->first + indexed->count - part.first;
	part.size = end - part.offset;
	part.nuls = end - (segment->offset + segment->size);
	return part.count > 0 || segment->codec ? array_push(&plan->parts, part) : 0;
}

static void forwarder_cleanup(struct forwarder *forwarder)
{
	unpack_cleanup(&forwarder->unpack);
	table_cleanup(&forwarder->cuts);
}

int planner_forward(struct planner *planner, unsigned layer, size_t first)
{
	const struct layer *source = &planner->tree->stack->layers.items[layer - 1];
	const struct initramfs *initramfs = source->initramfs;
	struct plan *plan = planner->plan;
	bool precedes_early = plan->parts.count == 0 && planner->tree->early.count > 0;
	AUTO(forwarder)
	struct forwarder forwarder = {
		.planner = planner,
		.initramfs = initramfs,
		.route = &planner->tree->routes[layer - 1],
		.unpack = { .fs = &planner->kernel, .image = initramfs->bytes },
	};
	int r = 0;

	planner->kernel.from = (struct provenance){ .label = source->label, .layer = layer };
	array_each(indexed, &initramfs->segments) {
		bool is_dissolving =
			planner->moves_early && segment_is_for_early(initramfs, indexed);

		for (uint32_t i = indexed->first; r == 0 && i < indexed->first + indexed->count;
		     i++)
			r = add_member(&forwarder, &initramfs->members.items[i], is_dissolving);
	}
	if (r == 0 && (plan->entries.count > first || plan_continues(plan)))
		r = planner_close_part(planner, first, precedes_early);
	if (r < 0)
		return r;
	if (plan->parts.count == 0 && initramfs->segments.items[0].segment.is_empty)
		return error_set(planner->err, -EBADMSG,
				 "%s: begins with a compressed stream that holds no archive, at "
				 "which the kernel stops unpacking; leave it out",
				 planner->kernel.from.label);
	array_each(indexed, &initramfs->segments)
		if (add_segment(&forwarder, indexed) < 0)
			return error_memory(planner->err);
	/* Only a trailer clears the kernel's table of hard links. */
	if (forwarder.is_open)
		return planner_close_part(planner, plan->entries.count, is_all_raw_so_far(plan));
	return 0;
}
