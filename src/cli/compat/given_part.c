#include "cli/compat/given_part.h"

#include <stdio.h>
#include <string.h>

#include "layout/parts.h"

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
	count = *array_last(&early) + 1;
	before = reallocarray(NULL, 2 * count, sizeof(*before));
	if (!before)
		return -ENOMEM;
	memcpy(before, entries, count * sizeof(*before));
	for (size_t i = 0; i < count; i++) {
		if (entry_is_early(&before[i]) ||
		    is_above_any(&before[i], before, early.items, early.count))
			entries[front++] = before[i];
		else
			before[count + rest++] = before[i];
	}
	memcpy(entries + front, before + count, rest * sizeof(*before));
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

int plan_close_given_part(struct plan *plan, size_t first, const struct rules *rules)
{
	struct part part = { .kind = PART_ENTRIES,
			     .first = first,
			     .count = plan->entries.count - first,
			     .filler = first };
	int r = part.count > 0 ? move_early_to_front(plan->entries.items + first, part.count) : 0;

	while (part.filler < plan->entries.count && !can_fill(&plan->entries.items[part.filler]))
		part.filler++;
	if (r == 0)
		r = plan_add_entries(plan, &part, rules);
	return r == 0 && part.filler == plan->entries.count ? add_pad_folder(plan, rules) : r;
}
