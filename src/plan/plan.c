#include "plan/plan.h"

#include <string.h>

struct plan *plan_new(struct tree *tree)
{
	struct plan *plan = tree ? calloc(1, sizeof(*plan)) : NULL;

	if (!plan) {
		tree_free(tree);
		return NULL;
	}
	atomic_init(&plan->references, 1);
	plan->tree = tree;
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
	tree_free(plan->tree);
	plan_release(plan->common);
	free(plan->entries.items);
	free(plan->parts.items);
	table_cleanup(&plan->summed);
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
	    !a->tree->private_file != !b->tree->private_file)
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
	uint64_t digest = plan->tree->private_file != NULL;

	array_each(layer, &plan->tree->stack->layers)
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

struct node *plan_keep_node(struct plan *plan, const struct node *node)
{
	return arena_copy(&plan->arena, node, sizeof(*node));
}

struct entry entry_of(const char *parent, const struct node *node)
{
	size_t length = strlen(parent) + (*parent != '\0') + strlen(node->name);

	assert(length <= NEWC_NAME_MAX);
	return (struct entry){
		.node = node,
		.parent = parent,
		.nlink = S_ISDIR(node->mode) ? 2 : 1,
		.size = node->size,
		.name_length = length,
		.flags = S_ISREG(node->mode) ? ENTRY_ALIGNABLE : 0,
	};
}

/* The kernel does not follow hard links when it looks for early files. */
static bool may_link(const struct entry *entry, const struct rules *rules)
{
	return entry->node->flags & NODE_LINKED && !rules->no_hardlinks && !entry_is_early(entry);
}

static bool same_file(const void *entry, const void *node)
{
	return node_is_same_file(((const struct entry *)entry)->node, node);
}

/* `latest` holds the last name so far of each file, which counts the names and has the data. */
static int join_links(struct table *latest, struct entry *entry)
{
	uint64_t hash = node_hash_file(entry->node);
	struct entry *before = table_find(latest, hash, same_file, entry->node);

	if (before) {
		entry->ino = before->ino;
		entry->nlink = before->nlink + 1;
		before->size = 0;
		table_remove(latest, hash, before);
	}
	return table_add(latest, hash, entry);
}

void plan_note_node(struct plan *plan, const struct node *node)
{
	plan->newest_ctime = MAX(plan->newest_ctime, node->stamp.ctime);
	plan->has_odd_entry |=
		node->flags & (NODE_CLAMPED | NODE_CAPABLE) || node->size > NEWC_PORTABLE_FILE_MAX;
}

static int number_inodes(struct plan *plan, struct entry *entries, size_t count,
			 const struct rules *rules)
{
	AUTO(table) struct table latest = { 0 };
	AUTO(array) ARRAY(struct entry *) linked = { 0 };

	for (struct entry *entry = entries; entry < entries + count; entry++) {
		if (may_link(entry, rules) &&
		    (join_links(&latest, entry) < 0 || array_push(&linked, entry) < 0))
			return -ENOMEM;
		if (entry_is_early(entry))
			entry->flags &= ~ENTRY_ALIGNABLE;
		if (entry->ino == 0)
			entry->ino = entry->flags & ENTRY_IMPLIED ? NEWC_IMPLIED_ROOT_INO
								  : ++plan->inodes;
		plan->count += !(entry->flags & (ENTRY_GUARD | ENTRY_IMPLIED));
		plan_note_node(plan, entry->node);
	}
	array_each(entry, &linked) {
		const struct node *node = (*entry)->node;
		const struct entry *last =
			table_find(&latest, node_hash_file(node), same_file, node);

		(*entry)->nlink = last->nlink;
	}
	return 0;
}

int plan_add_entries(struct plan *plan, const struct part *part, const struct rules *rules)
{
	int r = part->count > 0
			? number_inodes(plan, &plan->entries.items[part->first], part->count, rules)
			: 0;

	return r < 0 ? r : array_push(&plan->parts, *part);
}
