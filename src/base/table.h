/* Hash tables, and fast hashes (XXH3) for those and for noticing accidental differences. */
#pragma once

#include "base/scope.h"

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);
uint64_t hash_string(const char *string, uint64_t seed);

struct table_slot {
	uint64_t hash;
	void *item;
};

/* A hash table of borrowed, non-NULL pointers. A zeroed table is empty. Not thread-safe. */
struct table {
	struct table_slot *slots;
	size_t count, capacity;
};

typedef bool (*table_match_fn)(const void *item, const void *key);

/* Without `match`, the hash is the whole key. */
void *table_find(const struct table *table, uint64_t hash, table_match_fn match, const void *key);
int table_add(struct table *table, uint64_t hash, void *item);
void table_remove(struct table *table, uint64_t hash, const void *item);
void table_cleanup(struct table *table);

#define table_each(slot, table)                                                                    \
	for (struct table_slot *slot = table_next(table, NULL); slot;                              \
	     slot = table_next(table, slot))

struct table_slot *table_next(const struct table *table, struct table_slot *slot);

/* A table as a set of numbers. */
bool set_has(const struct table *set, uint64_t number);
int set_add(struct table *set, uint64_t number);
void set_remove(struct table *set, uint64_t number);

/* A table as a set of borrowed strings. Adding one that is there already does nothing. */
bool string_set_has(const struct table *set, const char *string);
int string_set_add(struct table *set, const char *string);
