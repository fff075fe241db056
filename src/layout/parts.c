#include "layout/parts.h"

#include <string.h>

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
