#include "layout/plan.h"

#include <string.h>

#include "base/hash.h"

struct plan *plan_new(struct stack *stack)
{
	struct plan *plan = stack ? calloc(1, sizeof(*plan)) : NULL;

	if (!plan) {
		stack_free(stack);
		return NULL;
	}
	atomic_init(&plan->references, 1);
	plan->stack = stack;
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
	stack_free(plan->stack);
	plan_release(plan->common);
	free(plan->entries.items);
	free(plan->parts.items);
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

static bool part_equal(const struct part *a, const struct part *b)
{
	return a->kind == b->kind && a->first == b->first && a->count == b->count &&
	       a->image == b->image && a->offset == b->offset && a->size == b->size;
}

bool plan_equal(const struct plan *a, const struct plan *b)
{
	if (a->entries.count != b->entries.count || a->parts.count != b->parts.count ||
	    a->stack->is_private != b->stack->is_private)
		return false;
	for (size_t i = 0; i < a->parts.count; i++)
		if (!part_equal(&a->parts.items[i], &b->parts.items[i]))
			return false;
	for (size_t i = 0; i < a->entries.count; i++)
		if (!entry_equal(&a->entries.items[i], &b->entries.items[i]))
			return false;
	return true;
}

static uint64_t entry_digest(const struct entry *entry, uint64_t seed)
{
	const uint64_t numbers[] = { entry->ino, entry->nlink, entry->size, entry->flags };

	return node_digest(entry->node,
			   hash_string(entry->parent, hash_bytes(numbers, sizeof(numbers), seed)));
}

/* The stamps of the containers stand for all the data that comes out of them. */
uint64_t plan_digest(const struct plan *plan)
{
	uint64_t digest = plan->stack->is_private;

	array_each(layer, &plan->stack->layers)
		if (layer->container)
			digest = hash_bytes(&layer->container->file.source.stamp,
					    sizeof(struct stamp), digest);
	array_each(part, &plan->parts) {
		const uint64_t numbers[] = { part->kind, part->first, part->count, part->offset,
					     part->size };

		digest = hash_bytes(numbers, sizeof(numbers), digest);
	}
	array_each(entry, &plan->entries)
		digest = entry_digest(entry, digest);
	return digest;
}
