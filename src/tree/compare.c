#include "tree/compare.h"

#include "tree/read.h"

struct digest {
	uint64_t value;
	bool is_known;
};

/* What is known of the files, by their first names, so that no further name costs a read. */
struct comparer {
	const struct tree *old_tree, *new_tree;
	struct digest *old, *new;
	struct table equal_pairs;
	struct table early[2]; /* of loaded trees: the nodes that are loaded early, by path */
	bool minds_times;
	struct error *err;
};

static void comparer_cleanup(struct comparer *comparer)
{
	free(comparer->old);
	free(comparer->new);
	table_cleanup(&comparer->equal_pairs);
	table_cleanup(&comparer->early[0]);
	table_cleanup(&comparer->early[1]);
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
	const struct tree_name *a = difference->old.name->first, *b = difference->new.name->first;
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
	difference->aspects |= bit_if(old.size != new.size, ASPECT_SIZE) | 1U << ASPECT_CONTENT;
	r = need_digest(of_old, old, &difference->old, comparer->err);
	return r < 0 ? r : need_digest(of_new, new, &difference->new, comparer->err);
}

static int compare_names(struct comparer *comparer, struct difference *difference)
{
	const struct tree_name *old = difference->old.name, *new = difference->new.name;
	const struct node *a = old->node, *b = new->node;
	bool has_as_many_links = old->first->links == new->first->links;

	difference->aspects = bit_if((a->mode ^ b->mode) & S_IFMT, ASPECT_TYPE);
	if (difference->aspects)
		return 0;
	/* The kernel gives every symlink the same mode. */
	difference->aspects =
		bit_if(S_ISLNK(a->mode) && strcmp(a->target, b->target) != 0, ASPECT_TARGET) |
		bit_if(mode_is_device(a->mode) && a->rdev != b->rdev, ASPECT_DEVICE) |
		bit_if(a->mode != b->mode && !S_ISLNK(a->mode), ASPECT_MODE) |
		bit_if(a->uid != b->uid || a->gid != b->gid, ASPECT_OWNER) |
		bit_if(!has_as_many_links, ASPECT_LINKS) |
		bit_if(has_as_many_links && strcmp(old->first->path, new->first->path) != 0,
		       ASPECT_FIRST_NAME) |
		bit_if(comparer->minds_times && a->mtime != b->mtime, ASPECT_MTIME);
	if (!S_ISREG(a->mode))
		return 0;
	if (!comparer->old_tree->reading.input.read)
		return compare_content(comparer, difference);
	/* A tree that was read has no data to compare, only digests. */
	difference->old.digest = tree_file_digest(comparer->old_tree, old->inode);
	difference->new.digest = tree_file_digest(comparer->new_tree, new->inode);
	if (a->size != b->size || difference->old.digest != difference->new.digest)
		difference->aspects |=
			bit_if(a->size != b->size, ASPECT_SIZE) | 1U << ASPECT_CONTENT;
	return 0;
}

static bool early_differs(const struct loaded_file *old, const struct loaded_file *new)
{
	return old && new ? old->size != new->size || old->digest != new->digest : old != new;
}

/* Collects the names that the early reader finds, and ends the walk where that stops. */
static int note_early_name(void *names, const struct cpio_member *member, struct error *err)
{
	if (member->packed)
		return -ECANCELED;
	return member_is_early(member) && set_add(names, hash_string(member->name, 0)) < 0
		       ? error_memory(err)
		       : 0;
}

/* Flattening has made every early file loadable, so an image's own bytes must tell which were. */
static int gather_early(const struct tree *tree, struct table *nodes, struct error *err)
{
	const struct initramfs *image = tree->early.count > 0 && tree->stack->layers.count == 1
						? tree->stack->layers.items[0].initramfs
						: NULL;
	AUTO(table) struct table found = { 0 };
	char path[NEWC_NAMESIZE_MAX];

	if (image) {
		struct cpio_input input = image_as_input(image->bytes);
		int r = cpio_walk(&input, &(struct cpio_visitor){ .member = note_early_name },
				  &found, err);

		if (r < 0 && r != -ECANCELED)
			return r;
	}
	array_each(file, &tree->early)
		if (dentry_path(file->dentry, path) &&
		    (!image || set_has(&found, hash_string(path, 0))) &&
		    table_add(nodes, hash_string(path, 0), (void *)file->node) < 0)
			return error_memory(err);
	return 0;
}

/* A name that is the same in two loaded trees may still differ in what the kernel loads early. */
static int compare_early(const struct comparer *comparer, const char *path,
			 const struct differ *differ)
{
	struct tree_name names[2];
	struct digest digests[2] = { 0 };
	struct comparer fresh = { .old = &digests[0], .new = &digests[1], .err = comparer->err };
	struct difference early = { .path = path, .is_early = true };
	int r = 0;

	for (size_t i = 0; i < COUNT_OF(names); i++)
		names[i] = (struct tree_name){ .path = path,
					       .node = table_find(&comparer->early[i],
								  hash_string(path, 0), NULL, NULL),
					       .first = &names[i],
					       .links = 1 };
	early.old.name = names[0].node ? &names[0] : NULL;
	early.new.name = names[1].node ? &names[1] : NULL;
	if (early.old.name && early.new.name)
		r = compare_content(&fresh, &early);
	if (r == 0 && (early.aspects != 0 || !early.old.name != !early.new.name))
		differ->tell(differ->context, &early);
	return r;
}

static int compare_name(struct comparer *comparer, struct difference *difference,
			const struct differ *differ)
{
	const struct tree *old = comparer->old_tree, *new = comparer->new_tree;
	const struct tree *lacking = difference->old.name ? new : old;
	const char *path = difference->path;
	bool is_in_both = difference->old.name && difference->new.name;
	int r = is_in_both ? compare_names(comparer, difference) : 0;

	if (r < 0 || early_differs(tree_find_early(old, path), tree_find_early(new, path)))
		return r;
	/* An early file needs no folders, and without them neither it nor they reach the root. */
	if (is_in_both ? difference->aspects != 0
		       : !tree_find_early(lacking, path) &&
				 !set_has(&lacking->reading.early_folders, hash_string(path, 0)))
		differ->tell(differ->context, difference);
	else if (comparer->early[0].count + comparer->early[1].count > 0)
		return compare_early(comparer, path, differ);
	return 0;
}

static const struct tree_name *name_at(const struct tree *tree, size_t index)
{
	return index < tree->names.count ? tree->names.items[index] : NULL;
}

int tree_compare(struct tree *old, struct tree *new, const struct differ *differ, struct error *err)
{
	AUTO(comparer)
	struct comparer comparer = {
		.old_tree = old, .new_tree = new, .minds_times = differ->minds_times, .err = err
	};
	bool compares_roots = old->has_own_root && new->has_own_root &&
			      (old->has_explicit_root || new->has_explicit_root);
	size_t i = compares_roots ? 0 : 1, j = i;
	int r = tree_list_names(old, err) ?: tree_list_names(new, err);

	if (r < 0)
		return r;
	comparer.old = calloc(old->names.count, sizeof(struct digest));
	comparer.new = calloc(new->names.count, sizeof(struct digest));
	if (!comparer.old || !comparer.new)
		return error_memory(err);
	r = gather_early(old, &comparer.early[0], err)
		    ?: gather_early(new, &comparer.early[1], err);
	array_each(file, &old->reading.early)
		if (early_differs(*file, tree_find_early(new, (*file)->name)))
			differ->tell_early(differ->context, *file,
					   tree_find_early(new, (*file)->name));
	array_each(file, &new->reading.early)
		if (!tree_find_early(old, (*file)->name))
			differ->tell_early(differ->context, NULL, *file);
	while (r == 0 && (name_at(old, i) || name_at(new, j))) {
		const struct tree_name *a = name_at(old, i), *b = name_at(new, j);
		int order = a && b ? strcmp(a->path, b->path) : a ? -1 : 1;

		r = compare_name(&comparer,
				 &(struct difference){ .path = order <= 0 ? a->path : b->path,
						       .old.name = order <= 0 ? a : NULL,
						       .new.name = order >= 0 ? b : NULL },
				 differ);
		i += order <= 0;
		j += order >= 0;
	}
	return r;
}
