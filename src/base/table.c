#include "base/table.h"

/* XXH3 is compiled in, so that there is no library to depend on at run time. */
#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
	return XXH3_64bits_withSeed(bytes, size, seed);
}

uint64_t hash_string(const char *string, uint64_t seed)
{
	return hash_bytes(string, strlen(string), seed);
}

#define CAPACITY_MIN 16
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

/* Multiplying spreads keys that are small numbers. */
static size_t home_of(const struct table *table, uint64_t hash)
{
	return (hash * GOLDEN_RATIO >> 32) & (table->capacity - 1);
}

static size_t after(const struct table *table, size_t at)
{
	return (at + 1) & (table->capacity - 1);
}

void *table_find(const struct table *table, uint64_t hash, table_match_fn match, const void *key)
{
	if (table->count == 0)
		return NULL;
	for (size_t at = home_of(table, hash); table->slots[at].item; at = after(table, at)) {
		const struct table_slot *slot = &table->slots[at];

		if (slot->hash == hash && (!match || match(slot->item, key)))
			return slot->item;
	}
	return NULL;
}

static void place(struct table *table, struct table_slot slot)
{
	size_t at = home_of(table, slot.hash);

	while (table->slots[at].item)
		at = after(table, at);
	table->slots[at] = slot;
}

int table_add(struct table *table, uint64_t hash, void *item)
{
	if (2 * table->count >= table->capacity) {
		struct table grown = { .count = table->count };

		grown.capacity = MAX(2 * table->capacity, CAPACITY_MIN);
		grown.slots = calloc(grown.capacity, sizeof(*grown.slots));
		if (!grown.slots)
			return -ENOMEM;
		table_each(slot, table)
			place(&grown, *slot);
		free(table->slots);
		*table = grown;
	}
	place(table, (struct table_slot){ .hash = hash, .item = item });
	table->count++;
	return 0;
}

void table_remove(struct table *table, uint64_t hash, const void *item)
{
	size_t at = home_of(table, hash);

	while (table->slots[at].item != item || table->slots[at].hash != hash) {
		assert(table->slots[at].item);
		at = after(table, at);
	}
	table->slots[at].item = NULL;
	table->count--;
	/* The gap would hide the items that probed past it. */
	for (at = after(table, at); table->slots[at].item; at = after(table, at)) {
		struct table_slot moved = table->slots[at];

		table->slots[at].item = NULL;
		place(table, moved);
	}
}

void table_cleanup(struct table *table)
{
	free(table->slots);
	*table = (struct table){ 0 };
}

struct table_slot *table_next(const struct table *table, struct table_slot *slot)
{
	for (size_t at = slot ? (size_t)(slot - table->slots) + 1 : 0; at < table->capacity; at++)
		if (table->slots[at].item)
			return &table->slots[at];
	return NULL;
}

bool set_has(const struct table *set, uint64_t number)
{
	return table_find(set, number, NULL, NULL) != NULL;
}

int set_add(struct table *set, uint64_t number)
{
	static char present;

	return set_has(set, number) ? 0 : table_add(set, number, &present);
}

void set_remove(struct table *set, uint64_t number)
{
	const void *item = table_find(set, number, NULL, NULL);

	if (item)
		table_remove(set, number, item);
}

static bool is_same_string(const void *a, const void *b)
{
	return strcmp(a, b) == 0;
}

bool string_set_has(const struct table *set, const char *string)
{
	return table_find(set, hash_string(string, 0), is_same_string, string) != NULL;
}

int string_set_add(struct table *set, const char *string)
{
	return string_set_has(set, string) ? 0
					   : table_add(set, hash_string(string, 0), (char *)string);
}
