#include "layout/plan.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* An image can draw a remark for each of its members. */
#define REMARKS_SIZE_MAX (16 * MIB)

struct plan *plan_new(void)
{
	struct plan *plan = calloc(1, sizeof(*plan));

	if (plan)
		atomic_init(&plan->references, 1);
	return plan;
}

struct plan *plan_hold(struct plan *plan)
{
	atomic_fetch_add(&plan->references, 1);
	return plan;
}

void plan_release(struct plan *plan)
{
	if (!plan || atomic_fetch_sub(&plan->references, 1) > 1)
		return;
	array_each(scan, &plan->scans)
		scan_free(*scan);
	array_each(image, &plan->images)
		initramfs_release(*image);
	free(plan->entries.items);
	free(plan->parts.items);
	free(plan->remarks.items);
	free(plan->scans.items);
	free(plan->images.items);
	tracked_cleanup(&plan->tracked);
	arena_cleanup(&plan->arena);
	free(plan);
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

bool plan_equal(const struct plan *a, const struct plan *b)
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

int plan_each_contents(const struct plan *plan, scan_contents_fn visit, void *context)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < plan->scans.count; i++)
		r = scan_each_contents(plan->scans.items[i], visit, context);
	return r;
}

void plan_remark(struct plan *plan, const char *format, ...)
{
	char text[2 * PATH_MAX];
	const char *kept = NULL;
	va_list args;

	plan->has_remarks = true;
	if (plan->remarks_size < REMARKS_SIZE_MAX) {
		va_start(args, format);
		vsnprintf(text, sizeof(text), format, args);
		va_end(args);
		plan->remarks_size += strlen(text);
		kept = arena_string(&plan->arena, text);
	}
	if (!kept || array_push(&plan->remarks, kept) < 0)
		plan->remarks_dropped++;
}
