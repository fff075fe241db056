#include "tree/compare.h"

#include <string.h>

struct digest {
	uint64_t value;
	bool is_known;
};

/* What is known of the files, by their first names, so that no further name costs a read. */
struct comparer {
	struct digest *old, *new;
	struct table equal_pairs;
	bool minds_times;
	struct error *err;
};

static void comparer_cleanup(struct comparer *comparer)
{
	free(comparer->old);
	free(comparer->new);
	table_cleanup(&comparer->equal_pairs);
}

static unsigned bit_if(bool differs, enum aspect aspect)
{
	return (unsigned)differs << aspect;
}

static int need_digest(struct digest *digest, struct range data, struct diff_side *side,
		       struct error *err)
{
	int r = digest->is_known ? 0 : range_digest(data, &digest->value, err);

	digest->is_known = true;
	side->digest = digest->value;
	return r;
}

static int compare_content(struct comparer *comparer, struct difference *difference)
{
	const struct view_name *a = difference->old.name->first, *b = difference->new.name->first;
	struct digest *of_old = &comparer->old[a->index], *of_new = &comparer->new[b->index];
	uint64_t pair = (uint64_t)a->index << 32 | b->index;
	struct node_image rooms[2];
	struct range old = node_data(a->node, &rooms[0]), new = node_data(b->node, &rooms[1]);
	bool is_equal = false;
	int r = 0;

	if (set_has(&comparer->equal_pairs, pair))
		return 0;
	if (!of_old->is_known || !of_new->is_known || of_old->value == of_new->value)
		r = range_compare(old, new, &is_equal, comparer->err);
	if (is_equal && a->links > 1 && b->links > 1 && set_add(&comparer->equal_pairs, pair) < 0)
		return error_memory(comparer->err);
	if (r < 0 || is_equal)
		return r;
	difference->aspects |=
		bit_if(old.size != new.size, ASPECT_SIZE) | bit_if(true, ASPECT_CONTENT);
	r = need_digest(of_old, old, &difference->old, comparer->err);
	return r < 0 ? r : need_digest(of_new, new, &difference->new, comparer->err);
}

/* As many as before, but not the same ones. */
static bool has_other_links(const struct view_name *old, const struct view_name *new)
{
	if (old->first->links != new->first->links)
		return false;
	return strcmp(old->first->path, new->first->path) != 0;
}

static int compare_names(struct comparer *comparer, struct difference *difference)
{
	const struct view_name *old = difference->old.name, *new = difference->new.name;
	const struct node *a = old->node, *b = new->node;

	difference->aspects = bit_if((a->mode ^ b->mode) & S_IFMT, ASPECT_TYPE);
	if (difference->aspects)
		return 0;
	/* The kernel gives every symlink the same mode. */
	difference->aspects =
		bit_if(S_ISLNK(a->mode) && strcmp(a->target, b->target) != 0, ASPECT_TARGET) |
		bit_if(mode_is_device(a->mode) && a->rdev != b->rdev, ASPECT_DEVICE) |
		bit_if(a->mode != b->mode && !S_ISLNK(a->mode), ASPECT_MODE) |
		bit_if(a->uid != b->uid || a->gid != b->gid, ASPECT_OWNER) |
		bit_if(old->first->links != new->first->links, ASPECT_LINKS) |
		bit_if(has_other_links(old, new), ASPECT_FIRST_NAME) |
		bit_if(comparer->minds_times && a->mtime != b->mtime, ASPECT_MTIME);
	return S_ISREG(a->mode) ? compare_content(comparer, difference) : 0;
}

/* A folder says nothing of the root, and so matches any. */
static bool has_root(const struct view *view)
{
	return view->tree->has_explicit_root || view->stack->layers.items[0].initramfs;
}

static const struct view_name *name_at(const struct view *view, size_t index)
{
	return index < view->names.count ? view->names.items[index] : NULL;
}

int diff_views(const struct view *old, const struct view *new, const struct differ *differ,
	       struct error *err)
{
	size_t i = has_root(old) && has_root(new) ? 0 : 1, j = i;
	AUTO(comparer)
	struct comparer comparer = {
		.old = calloc(old->names.count, sizeof(struct digest)),
		.new = calloc(new->names.count, sizeof(struct digest)),
		.minds_times = differ->minds_times,
		.err = err,
	};

	if (!comparer.old || !comparer.new)
		return error_memory(err);
	while (name_at(old, i) || name_at(new, j)) {
		const struct view_name *a = name_at(old, i), *b = name_at(new, j);
		int order = a && b ? strcmp(a->path, b->path) : a ? -1 : 1;
		struct difference difference = { .path = order <= 0 ? a->path : b->path,
						 .old.name = order <= 0 ? a : NULL,
						 .new.name = order >= 0 ? b : NULL };
		int r = order == 0 ? compare_names(&comparer, &difference) : 0;

		if (r < 0)
			return r;
		if (order != 0 || difference.aspects)
			differ->tell(differ->context, &difference);
		i += order <= 0;
		j += order >= 0;
	}
	return 0;
}
