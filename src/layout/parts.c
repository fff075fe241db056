#include "layout/parts.h"

#include <stdio.h>
#include <string.h>

#include "base/hash.h"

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

static bool is_above_any(const struct entry *folder, const struct entry *entries,
			 const size_t *early, size_t count)
{
	char path[NEWC_NAMESIZE_MAX], name[NEWC_NAMESIZE_MAX];

	if (!S_ISDIR(folder->node->mode))
		return false;
	entry_name(folder, path);
	for (size_t i = 0; i < count && *path == 'k'; i++)
		if (path_is_within(entry_name(&entries[early[i]], name), path))
			return true;
	return false;
}

static bool guards_early(const struct entry *entry, const struct entry *end)
{
	return entry->flags & ENTRY_GUARD && entry + 1 < end && entry_is_early(entry + 1);
}

static int move_early_to_front(struct entry *entries, size_t count)
{
	AUTO(array) ARRAY(size_t) early = { 0 };
	AUTO_FREE struct entry *before = NULL;
	size_t front = 0, rest = 0;

	for (size_t i = 0; i < count; i++)
		if (entry_is_early(&entries[i]) && array_push(&early, i) < 0)
			return -ENOMEM;
	if (early.count == 0)
		return 0;
	array_each(index, &early)
		entries[*index].flags &= ~ENTRY_ALIGNABLE;
	count = *array_last(&early) + 1;
	before = reallocarray(NULL, 2 * count, sizeof(*before));
	if (!before)
		return -ENOMEM;
	memcpy(before, entries, count * sizeof(*before));
	for (size_t i = 0; i < count; i++) {
		if (entry_is_early(&before[i]) || guards_early(&before[i], before + count) ||
		    is_above_any(&before[i], before, early.items, early.count))
			entries[front++] = before[i];
		else
			before[count + rest++] = before[i];
	}
	memcpy(entries + front, before + count, rest * sizeof(*before));
	return 0;
}

/* The kernel does not follow hard links when it looks for early files. */
static bool may_link(const struct entry *entry, const struct rules *rules)
{
	return entry->node->flags & NODE_LINKED && !rules->no_hardlinks && !entry_is_early(entry);
}

/* The names on one line of a list share its `location`; two lines never make one file. */
static bool same_file(const void *item, const void *key)
{
	const struct node *a = ((const struct entry *)item)->node, *b = key;

	return stamp_equal(&a->stamp, &b->stamp) && a->mode == b->mode && a->uid == b->uid &&
	       a->gid == b->gid &&
	       (a->flags & b->flags & NODE_IN_FOLDER || a->location == b->location);
}

static uint64_t hash_of(const struct node *node)
{
	return hash_bytes(&node->stamp, sizeof(node->stamp),
			  node->flags & NODE_IN_FOLDER ? 0 : (uintptr_t)node->location);
}

/* `latest` holds the last name so far of each file, which counts the names and has the data. */
static int join_links(struct table *latest, struct entry *entry)
{
	uint64_t hash = hash_of(entry->node);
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
	plan->has_remarks |= node->flags & NODE_CLAMPED || node->size > NEWC_PORTABLE_FILE_MAX;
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
		if (entry->ino == 0)
			entry->ino = ++plan->inodes;
		plan->count += !(entry->flags & ENTRY_GUARD);
		plan_note_node(plan, entry->node);
	}
	array_each(entry, &linked) {
		const struct node *node = (*entry)->node;
		const struct entry *last = table_find(&latest, hash_of(node), same_file, node);

		(*entry)->nlink = last->nlink;
	}
	return 0;
}

/* Repeating "." would change the mode of the root. */
static bool can_fill(const struct entry *entry)
{
	const char *name = entry->node->name;

	return *entry->parent == '\0' && S_ISDIR(entry->node->mode) && !strchr(name, '/') &&
	       strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

static bool is_taken(const struct plan *plan, const char *name)
{
	array_each(entry, &plan->entries)
		if (*entry->parent == '\0' && !S_ISDIR(entry->node->mode) &&
		    strcmp(entry->node->name, name) == 0)
			return true;
	return false;
}

/* It stands behind the part, so it reaches the archive only if it is needed as a filler. */
static int add_pad_folder(struct plan *plan, const struct rules *rules)
{
	struct node *node = arena_new(&plan->arena, struct node);
	char name[sizeof(PAD_FOLDER) + 16] = PAD_FOLDER;

	for (unsigned i = 1; is_taken(plan, name); i++)
		snprintf(name, sizeof(name), PAD_FOLDER "%u", i);
	if (!node)
		return -ENOMEM;
	*node = (struct node){ .name = arena_string(&plan->arena, name), .mode = S_IFDIR | 0755 };
	node_set_mtime(node, 0, rules);
	if (!node->name || array_push(&plan->entries, entry_of("", node)) < 0)
		return -ENOMEM;
	array_last(&plan->entries)->ino = ++plan->inodes;
	return 0;
}

int plan_close_part(struct plan *plan, enum part_kind kind, size_t first, const struct rules *rules)
{
	struct part part = {
		.kind = kind, .first = first, .count = plan->entries.count - first, .filler = first
	};
	int r = 0;

	if (part.count > 0)
		r = move_early_to_front(plan->entries.items + first, part.count);
	if (r == 0 && part.count > 0)
		r = number_inodes(plan, plan->entries.items + first, part.count, rules);
	while (part.filler < plan->entries.count && !can_fill(&plan->entries.items[part.filler]))
		part.filler++;
	if (r == 0 && part.filler == plan->entries.count)
		r = add_pad_folder(plan, rules);
	return r < 0 ? r : array_push(&plan->parts, part);
}

int plan_add_range(struct plan *plan, enum part_kind kind, const struct node *file, uint64_t offset,
		   uint64_t size)
{
	struct part part = { .kind = kind, .first = plan->entries.count, .count = 1 };
	struct node *node = plan_keep_node(plan, file);

	if (!node)
		return -ENOMEM;
	if (!(node->flags & NODE_IN_MEMORY))
		node->offset = offset;
	node->size = size;
	plan->newest_ctime = MAX(plan->newest_ctime, node->stamp.ctime);
	if (array_push(&plan->entries, ((struct entry){ .node = node, .parent = "" })) < 0)
		return -ENOMEM;
	return array_push(&plan->parts, part);
}

int plan_add_tail(struct plan *plan, const struct node *tail)
{
	array_each(part, &plan->parts)
		if (part->kind == PART_PACKED)
			return 0;
	return tail ? plan_add_range(plan, PART_PACKED, tail, 0, tail->size) : 0;
}
