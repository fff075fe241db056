#include "inspect/diff.h"

#include <string.h>

static unsigned bit_if(bool differs, enum aspect aspect)
{
	return (unsigned)differs << aspect;
}

static int compare_content(struct difference *difference, struct error *err)
{
	struct node_image rooms[2];
	struct range old = node_data(difference->old.name->node, &rooms[0]);
	struct range new = node_data(difference->new.name->node, &rooms[1]);
	bool is_equal;
	int r = range_compare(old, new, &is_equal, err);

	if (r < 0 || is_equal)
		return r;
	difference->aspects |=
		bit_if(old.size != new.size, ASPECT_SIZE) | bit_if(true, ASPECT_CONTENT);
	r = range_digest(old, &difference->old.digest, err);
	return r < 0 ? r : range_digest(new, &difference->new.digest, err);
}

static int compare_names(struct difference *difference, bool minds_times, struct error *err)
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
		bit_if(minds_times && a->mtime != b->mtime, ASPECT_MTIME);
	return S_ISREG(a->mode) ? compare_content(difference, err) : 0;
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

	while (name_at(old, i) || name_at(new, j)) {
		const struct view_name *a = name_at(old, i), *b = name_at(new, j);
		int order = a && b ? strcmp(a->path, b->path) : a ? -1 : 1;
		struct difference difference = { .path = order <= 0 ? a->path : b->path,
						 .old.name = order <= 0 ? a : NULL,
						 .new.name = order >= 0 ? b : NULL };
		int r = order == 0 ? compare_names(&difference, differ->minds_times, err) : 0;

		if (r < 0)
			return r;
		if (order != 0 || difference.aspects)
			differ->tell(differ->context, &difference);
		i += order <= 0;
		j += order >= 0;
	}
	return 0;
}
