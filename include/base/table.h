/* table: hashing and hash tables. All zeros is an empty table. None is thread-safe. */
#pragma once

#include "base/alloc.h"
#include "base/arena.h"

uint64_t hash_bytes(const void *bytes, size_t size);

/* Mixes two words; chain it for more. */
static inline uint64_t hash_pair(uint64_t a, uint64_t b)
{
	__uint128_t product = (__uint128_t)(a ^ 0x2d358dccaa6c78a5) * (b ^ 0x8bb84b93962eacc9);
	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/*
 * Finds items, kept in an array of the caller's, by hash. The caller compares, since a hash is not an identity:
 *
 *	INDEX_TABLE_FOR_EACH (index, &table, hash)
 *		if (same(&items[index], key))
 *			return index;
 *	index_table_add(&table, hash, count++);
 */
struct index_table {
	struct index_slot {
		uint32_t hash;
		uint32_t index_plus_one;
	} *slots;
	uint32_t mask, count;
};

/* The next index stored under `hash` from slot `*position` on, or NO_INDEX. */
static inline uint32_t index_table_probe(const struct index_table *table, uint32_t hash, uint32_t *position)
{
	if (UNLIKELY(!table->slots))
		return NO_INDEX;
	for (;;) {
		struct index_slot slot = table->slots[(*position)++ & table->mask];
		if (slot.hash == hash || !slot.index_plus_one)
			return slot.index_plus_one - 1;
	}
}

#define INDEX_TABLE_FOR_EACH(index, table, hash) \
	for (uint32_t index##_hash = (uint32_t)(hash), index##_position = index##_hash, index; \
	     (index = index_table_probe(table, index##_hash, &index##_position)) != NO_INDEX;)

/* For fetching memory ahead: where a look-up of `hash` starts, and the first item that it would compare. */
static inline void index_table_prefetch(const struct index_table *table, uint64_t hash)
{
	if (table->slots)
		prefetch(&table->slots[hash & table->mask]);
}

static inline uint32_t index_table_first(const struct index_table *table, uint64_t hash)
{
	uint32_t position = (uint32_t)hash;
	return index_table_probe(table, position, &position);
}

void index_table_add(struct index_table *table, uint64_t hash, uint32_t index);
void index_table_release(struct index_table *table);

struct u64_entry {
	uint64_t key, value;
};

/* Maps 64-bit keys to 64-bit values. `entries` may be walked; removal reorders them. */
struct u64_map {
	struct index_table table;
	VEC(struct u64_entry) entries;
};

/* The value's address, valid until the map changes, or null. */
static inline uint64_t *u64_map_find(const struct u64_map *map, uint64_t key)
{
	INDEX_TABLE_FOR_EACH (index, &map->table, hash_pair(key, 0))
		if (map->entries.items[index].key == key)
			return &map->entries.items[index].value;
	return nullptr;
}

/* As u64_map_find(), but first adds a missing key with the value `initial`. */
[[gnu::returns_nonnull]] uint64_t *u64_map_ensure(struct u64_map *map, uint64_t key, uint64_t initial);
void u64_map_remove(struct u64_map *map, uint64_t key);
void u64_map_release(struct u64_map *map);

enum { STRING_POOL_MANY = 32 }; /* at a time */

struct pooled_string {
	const char *text;
	size_t length;
};

/* Numbers distinct byte strings from 0. The copies never move, are aligned to 8 and have a NUL after them. */
struct string_pool {
	struct index_table table;
	struct arena arena;
	VEC(struct pooled_string) strings;
};

uint32_t string_pool_add(struct string_pool *pool, const void *bytes, size_t length);
/* Adds up to STRING_POOL_MANY strings that lie one after another, and is quicker than adding each in a large pool. */
void string_pool_add_many(struct string_pool *pool, const void *bytes, const size_t *lengths, size_t count,
			  uint32_t *numbers_ret);
/* The number of a string added earlier, or NO_INDEX. */
uint32_t string_pool_find(const struct string_pool *pool, const void *bytes, size_t length);
/* The pool's one copy of `text`: equal strings give equal pointers. */
const char *string_pool_intern(struct string_pool *pool, const char *text);
void string_pool_release(struct string_pool *pool);
