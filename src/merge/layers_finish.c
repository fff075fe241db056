/*
 * From rounds to the parts of a tree. The kernel takes the first early file of a name, and looks
 * no further than the first compressed byte. So where early files come from several layers, the
 * winners move to a segment at the very front, and the others are cut out.
 */
#include "merge/layers.h"

struct finisher {
	struct layers *layers;
	struct plan *tree;
	const struct rules *rules;
	bool moves_early;
	bool needs_trailer; /* the last image left the kernel's table of hard links uncleared */
};

static int add_entries(struct finisher *finisher, enum part_kind kind, const entry_array *entries,
		       bool keeps_early)
{
	struct plan *tree = finisher->tree;
	size_t first = tree->entries.count;

	if (finisher->needs_trailer &&
	    plan_close_part(tree, PART_ENTRIES, first, finisher->rules) < 0)
		return -ENOMEM;
	finisher->needs_trailer = false;
	first = tree->entries.count;
	for (size_t i = 0; i < entries->count; i++) {
		const struct entry *entry = &entries->items[i];
		bool guards_next = entry->flags & ENTRY_GUARD && i + 1 < entries->count;

		if ((keeps_early || !entry_is_early(entry + guards_next)) &&
		    array_push(&tree->entries, *entry) < 0)
			return -ENOMEM;
	}
	return tree->entries.count > first ? plan_close_part(tree, kind, first, finisher->rules)
					   : 0;
}

static int add_front(struct finisher *finisher, struct error *err)
{
	AUTO(array) dentry_array winners = { 0 };
	AUTO(array) entry_array entries = { 0 };
	int r;

	array_each(dentry, &finisher->layers->early)
		if (dentry_is_alive(*dentry) && dentry_is(*dentry, S_IFREG) &&
		    !(*dentry)->inode->is_packed && array_push(&winners, *dentry) < 0)
			return error_memory(err);
	r = layers_entries_for(finisher->layers, &winners, &entries, err);
	for (size_t i = 0; r == 0 && i < entries.count; i++)
		if (S_ISREG(entries.items[i].node->mode) && entries.items[i].node->check == 0)
			r = node_admit_file((struct node *)entries.items[i].node, finisher->rules,
					    err);
	if (r == 0 && add_entries(finisher, PART_EARLY, &entries, true) < 0)
		return error_memory(err);
	return r;
}

static int compare_members(const void *a, const void *b)
{
	const struct cpio_member *x = *(const struct cpio_member *const *)a;
	const struct cpio_member *y = *(const struct cpio_member *const *)b;

	return (x > y) - (x < y);
}

static int cut_early(struct round *round)
{
	array_each(member, &round->image->members)
		if (member_is_early(member) && !member->packed &&
		    array_push(&round->cuts, member) < 0)
			return -ENOMEM;
	array_sort(&round->cuts, compare_members);
	return 0;
}

static int add_piece(struct plan *tree, enum part_kind kind, const struct initramfs *image,
		     uint64_t start, uint64_t end)
{
	return start < end ? plan_add_range(tree, kind, &image->file, start, end - start) : 0;
}

/* Each segment takes the NULs behind it along, so an image that is not cut stays as it was. */
static int add_image(struct finisher *finisher, struct round *round)
{
	const struct initramfs *image = round->image;
	size_t cut = 0;
	int r = finisher->moves_early && !round->image_keeps_early ? cut_early(round) : 0;

	for (size_t i = 0; r == 0 && i < image->segments.count; i++) {
		const struct cpio_segment *segment = &image->segments.items[i];
		size_t first_part = finisher->tree->parts.count;
		uint64_t start = segment->offset;
		uint64_t end =
			i + 1 < image->segments.count ? segment[1].offset : image->bootconfig;

		for (; r == 0 && cut < round->cuts.count && round->cuts.items[cut]->offset < end;
		     cut++) {
			r = add_piece(finisher->tree, PART_RAW, image, start,
				      round->cuts.items[cut]->offset);
			start = member_end(round->cuts.items[cut]);
		}
		if (r == 0)
			r = add_piece(finisher->tree, segment->codec ? PART_PACKED : PART_RAW,
				      image, start, end);
		for (size_t part = first_part + 1; part < finisher->tree->parts.count; part++)
			finisher->tree->parts.items[part].follows_cut = true;
	}
	finisher->tree->count += image->entries - round->cuts.count;
	finisher->needs_trailer =
		image->members.count > 0 && !member_is_trailer(array_last(&image->members));
	return r;
}

static int add_rounds(struct finisher *finisher)
{
	struct layers *layers = finisher->layers;
	const struct initramfs *configured = NULL;
	int r = 0;

	for (size_t i = 0; r == 0 && i < layers->rounds.count; i++) {
		struct round *round = &layers->rounds.items[i];

		r = add_entries(finisher, PART_ENTRIES, &round->entries,
				round->keeps_early || !finisher->moves_early);
		if (r == 0 && round->image)
			r = add_image(finisher, round);
		if (round->image && round->image->bootconfig < round->image->file.size)
			configured = round->image;
	}
	if (r == 0 && finisher->tree->parts.count == 0)
		r = plan_close_part(finisher->tree, PART_ENTRIES, 0, finisher->rules);
	if (r == 0)
		r = plan_add_tail(finisher->tree, layers->recipe->tail);
	if (r < 0 || !configured)
		return r;
	return add_piece(finisher->tree, PART_BOOTCONFIG, configured, configured->bootconfig,
			 configured->file.size);
}

int layers_finish(struct layers *layers, struct error *err)
{
	struct finisher finisher = { .layers = layers,
				     .tree = layers->tree,
				     .rules = &layers->recipe->rules };
	int r = layers_seal(layers, err);

	finisher.moves_early = layers->recipe->early_apart || layers->has_late_early;
	if (r == 0 && finisher.moves_early)
		r = add_front(&finisher, err);
	if (r == 0 && add_rounds(&finisher) < 0)
		return error_memory(err);
	return r;
}
