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

/* Where it can, it is the start of the first archive. Otherwise it passes for one of early files.
 */
struct plan *plan_new_lead(const struct plan *whole, const struct codec *compression)
{
	static const struct node root = { .name = ".", .mode = S_IFDIR | 0755 };
	const struct codec *next = part_codec(whole->parts.items, compression);
	struct part part = { .kind = PART_ENTRIES,
			     .stays_raw = !next || next != compression,
			     .stays_open = !next || next == compression };
	AUTO(plan) struct plan *plan = plan_new(tree_new());

	if (!plan || array_push(&plan->entries, entry_of("", &root)) < 0 ||
	    array_push(&plan->parts, part) < 0)
		return NULL;
	plan->is_common = true;
	return TAKE(plan);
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
	table_cleanup(&plan->numbers);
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

bool plan_equal(const struct plan *a, const struct plan *b)
{
	if (a->entries.count != b->entries.count || a->parts.count != b->parts.count ||
	    !a->tree->private_file != !b->tree->private_file)
		return false;
	for (size_t i = 0; i < a->parts.count; i++) {
		const struct part *x = &a->parts.items[i], *y = &b->parts.items[i];

		if (x->kind != y->kind || x->first != y->first || x->count != y->count ||
		    x->image != y->image || x->offset != y->offset || x->size != y->size)
			return false;
	}
	for (size_t i = 0; i < a->entries.count; i++) {
		const struct entry *x = &a->entries.items[i], *y = &b->entries.items[i];

		if (x->ino != y->ino || x->nlink != y->nlink || x->size != y->size ||
		    (x->parent != y->parent && strcmp(x->parent, y->parent) != 0) ||
		    !node_equal(x->node, y->node))
			return false;
	}
	return true;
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
	array_each(entry, &plan->entries) {
		const uint64_t numbers[] = { entry->ino, entry->nlink, entry->size, entry->flags };

		digest = hash_string(entry->parent, hash_bytes(numbers, sizeof(numbers), digest));
		digest = node_digest(entry->node, digest);
	}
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

static bool same_file(const void *entry, const void *node)
{
	return node_is_same_file(((const struct entry *)entry)->node, node);
}

void plan_note_node(struct plan *plan, const struct node *node)
{
	plan->newest_ctime = MAX(plan->newest_ctime, node->stamp.ctime);
	plan->has_odd_entry |= node->flags & (NODE_CLAMPED | NODE_CAPABLE | NODE_REOWNED) ||
			       node->size > NEWC_PORTABLE_FILE_MAX;
}

/* Readers take folders or links with one number for one file, so only those have to differ. */
static int number_by_name(struct plan *plan, struct entry *entry)
{
	bool is_compared = S_ISDIR(entry->node->mode) || entry->node->flags & NODE_LINKED;
	uint64_t hash = hash_string(entry->node->name, hash_string(entry->parent, 0));

	do
		entry->ino = hash++ % HOST_INODES + (plan->is_host_half ? HOST_INODES : 0);
	while (entry->ino == 0 || entry->ino == NEWC_IMPLIED_ROOT_INO ||
	       (is_compared && set_has(&plan->numbers, entry->ino)));
	return is_compared ? set_add(&plan->numbers, entry->ino) : 0;
}

int plan_add_entries(struct plan *plan, const struct part *part, const struct rules *rules)
{
	/* The last name so far of each file, which counts the names and has the data. */
	AUTO(table) struct table latest = { 0 };
	AUTO(array) ARRAY(struct entry *) linked = { 0 };

	for (uint32_t i = 0; i < part->count; i++) {
		struct entry *entry = &plan->entries.items[part->first + i];

		/* The kernel does not follow hard links when it looks for early files. */
		if (entry_is_early(entry)) {
			entry->flags &= ~ENTRY_ALIGNABLE;
		} else if (entry->node->flags & NODE_LINKED && !rules->no_hardlinks) {
			uint64_t hash = node_hash_file(entry->node);
			struct entry *before = table_find(&latest, hash, same_file, entry->node);

			if (before) {
				entry->ino = before->ino;
				entry->nlink = before->nlink + 1;
				before->size = 0;
				table_remove(&latest, hash, before);
			}
			if (table_add(&latest, hash, entry) < 0 || array_push(&linked, entry) < 0)
				return -ENOMEM;
		}
		if (entry->flags & ENTRY_IMPLIED)
			entry->ino = NEWC_IMPLIED_ROOT_INO;
		else if (entry->ino == 0 && !plan->names_inodes)
			entry->ino = ++plan->inodes;
		else if (entry->ino == 0 && number_by_name(plan, entry) < 0)
			return -ENOMEM;
		plan->count += !(entry->flags & (ENTRY_GUARD | ENTRY_IMPLIED));
		plan_note_node(plan, entry->node);
	}
	array_each(entry, &linked) {
		const struct node *node = (*entry)->node;
		const struct entry *last =
			table_find(&latest, node_hash_file(node), same_file, node);

		(*entry)->nlink = last->nlink;
	}
	return array_push(&plan->parts, *part);
}
