#include "tree/tree.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* An image can draw a remark for each of its members. */
#define REMARKS_SIZE_MAX (16 * MIB)

struct tree *tree_new(void)
{
	struct tree *tree = calloc(1, sizeof(*tree));

	if (tree)
		atomic_init(&tree->references, 1);
	return tree;
}

struct tree *tree_hold(struct tree *tree)
{
	atomic_fetch_add(&tree->references, 1);
	return tree;
}

void tree_release(struct tree *tree)
{
	if (!tree || atomic_fetch_sub(&tree->references, 1) > 1)
		return;
	array_each(scan, &tree->scans)
		scan_free(*scan);
	array_each(image, &tree->images)
		base_image_release(*image);
	free(tree->entries.items);
	free(tree->parts.items);
	free(tree->remarks.items);
	free(tree->scans.items);
	free(tree->images.items);
	probes_cleanup(&tree->probes);
	arena_cleanup(&tree->arena);
	free(tree);
}

const char *entry_name(const struct entry *entry, char name[NEWC_NAMESIZE_MAX])
{
	stpcpy(*entry->parent ? stpcpy(stpcpy(name, entry->parent), "/") : name, entry->node->name);
	return name;
}

bool entry_is_early(const struct entry *entry)
{
	const char *start = *entry->parent ? entry->parent : entry->node->name;
	char name[NEWC_NAMESIZE_MAX];

	return *start == 'k' && S_ISREG(entry->node->mode) &&
	       newc_is_early(entry_name(entry, name));
}

static bool entry_equal(const struct entry *a, const struct entry *b)
{
	return a->ino == b->ino && a->nlink == b->nlink && a->size == b->size &&
	       (a->parent == b->parent || strcmp(a->parent, b->parent) == 0) &&
	       node_equal(a->node, b->node);
}

bool tree_equal(const struct tree *a, const struct tree *b)
{
	if (a->entries.count != b->entries.count || a->parts.count != b->parts.count ||
	    a->is_private != b->is_private ||
	    memcmp(a->parts.items, b->parts.items, a->parts.count * sizeof(struct part)) != 0)
		return false;
	for (size_t i = 0; i < a->entries.count; i++)
		if (!entry_equal(&a->entries.items[i], &b->entries.items[i]))
			return false;
	return true;
}

int tree_each_listing(const struct tree *tree, scan_listing_fn visit, void *context)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < tree->scans.count; i++)
		r = scan_each_listing(tree->scans.items[i], visit, context);
	return r;
}

void tree_remark(struct tree *tree, const char *format, ...)
{
	char text[2 * PATH_MAX];
	const char *kept = NULL;
	va_list args;

	tree->has_remarks = true;
	if (tree->remarks_size < REMARKS_SIZE_MAX) {
		va_start(args, format);
		vsnprintf(text, sizeof(text), format, args);
		va_end(args);
		tree->remarks_size += strlen(text);
		kept = arena_string(&tree->arena, text);
	}
	if (!kept || array_push(&tree->remarks, kept) < 0)
		tree->remarks_dropped++;
}
