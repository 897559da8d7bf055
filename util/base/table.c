#include "base/table.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t hash_bytes(const void *bytes, size_t size)
{
	return XXH3_64bits(bytes, size);
}

static void place(struct index_table *table, struct index_slot slot)
{
	uint32_t position = slot.hash & table->mask;
	while (table->slots[position].index_plus_one)
		position = (position + 1) & table->mask;
	table->slots[position] = slot;
}

static void grow(struct index_table *table)
{
	struct index_slot *old_slots = table->slots;
	size_t old_size = old_slots ? (size_t)table->mask + 1 : 0;
	size_t size = MAX(old_size * 2, 16);

	/* Not calloc: probing would read each fresh page before writing it, and so fault on it twice. */
	table->slots = xreallocarray(nullptr, size, sizeof(*table->slots));
	memset(table->slots, 0, size * sizeof(*table->slots));
	table->mask = (uint32_t)(size - 1);
	for (size_t i = 0; i < old_size; i++)
		if (old_slots[i].index_plus_one)
			place(table, old_slots[i]);
	free(old_slots);
}

void index_table_add(struct index_table *table, uint64_t hash, uint32_t index)
{
	if (!table->slots || table->count > table->mask / 2)
		grow(table);
	place(table, (struct index_slot){ (uint32_t)hash, index + 1 });
	table->count++;
}

static void index_table_remove(struct index_table *table, uint64_t hash, uint32_t index)
{
	uint32_t position = (uint32_t)hash;
	for (uint32_t found; (found = index_table_probe(table, (uint32_t)hash, &position)) != index;)
		if (found == NO_INDEX)
			return;

	/* Later slots of the same run move up into the hole, unless that would put them before their home. */
	uint32_t hole = position - 1;
	for (struct index_slot slot; (slot = table->slots[position & table->mask]).index_plus_one; position++) {
		if (((position - slot.hash) & table->mask) >= position - hole) {
			table->slots[hole & table->mask] = slot;
			hole = position;
		}
	}
	table->slots[hole & table->mask] = (struct index_slot){};
	table->count--;
}

void index_table_release(struct index_table *table)
{
	free(table->slots);
	*table = (struct index_table){};
}

uint64_t *u64_map_ensure(struct u64_map *map, uint64_t key, uint64_t initial)
{
	uint64_t *value = u64_map_find(map, key);
	if (value)
		return value;
	index_table_add(&map->table, hash_pair(key, 0), (uint32_t)map->entries.count);
	struct u64_entry *entry = VEC_ADD(&map->entries);
	*entry = (struct u64_entry){ key, initial };
	return &entry->value;
}

void u64_map_remove(struct u64_map *map, uint64_t key)
{
	INDEX_TABLE_FOR_EACH (index, &map->table, hash_pair(key, 0)) {
		if (map->entries.items[index].key != key)
			continue;
		index_table_remove(&map->table, hash_pair(key, 0), index);
		uint32_t last = (uint32_t)--map->entries.count;
		if (index != last) {
			map->entries.items[index] = map->entries.items[last];
			uint64_t moved_hash = hash_pair(map->entries.items[index].key, 0);
			index_table_remove(&map->table, moved_hash, last);
			index_table_add(&map->table, moved_hash, index);
		}
		return;
	}
}

void u64_map_release(struct u64_map *map)
{
	index_table_release(&map->table);
	VEC_RELEASE(&map->entries);
}

static uint32_t find_string(const struct string_pool *pool, uint64_t hash, const void *bytes, size_t length)
{
	INDEX_TABLE_FOR_EACH (index, &pool->table, hash) {
		const struct pooled_string *string = &pool->strings.items[index];
		if (string->length == length && (!length || memcmp(string->text, bytes, length) == 0))
			return index;
	}
	return NO_INDEX;
}

uint32_t string_pool_find(const struct string_pool *pool, const void *bytes, size_t length)
{
	return find_string(pool, hash_bytes(bytes, length), bytes, length);
}

static uint32_t add_string(struct string_pool *pool, uint64_t hash, const void *bytes, size_t length)
{
	uint32_t index = find_string(pool, hash, bytes, length);
	if (index == NO_INDEX) {
		index = (uint32_t)pool->strings.count;
		VEC_PUSH(&pool->strings, { arena_strndup(&pool->arena, bytes, length), length });
		index_table_add(&pool->table, hash, index);
	}
	return index;
}

uint32_t string_pool_add(struct string_pool *pool, const void *bytes, size_t length)
{
	return add_string(pool, hash_bytes(bytes, length), bytes, length);
}

/* Each loop asks for the memory that the next one reads. */
void string_pool_add_many(struct string_pool *pool, const void *bytes, const size_t *lengths, size_t count,
			  uint32_t *numbers_ret)
{
	uint64_t hashes[STRING_POOL_MANY];
	const char *next = bytes;
	for (size_t i = 0; i < count; next += lengths[i++])
		index_table_prefetch(&pool->table, hashes[i] = hash_bytes(next, lengths[i]));
	for (size_t i = 0; i < count; i++) {
		numbers_ret[i] = index_table_first(&pool->table, hashes[i]);
		if (numbers_ret[i] != NO_INDEX)
			prefetch(&pool->strings.items[numbers_ret[i]]);
	}
	for (size_t i = 0; i < count; i++) {
		if (numbers_ret[i] != NO_INDEX) {
			const struct pooled_string *likely = &pool->strings.items[numbers_ret[i]];
			prefetch(likely->text);
			prefetch(likely->text + likely->length);
		}
	}
	next = bytes;
	for (size_t i = 0; i < count; next += lengths[i++])
		numbers_ret[i] = add_string(pool, hashes[i], next, lengths[i]);
}

const char *string_pool_intern(struct string_pool *pool, const char *text)
{
	uint32_t index = string_pool_add(pool, text, strlen(text));
	return pool->strings.items[index].text;
}

void string_pool_release(struct string_pool *pool)
{
	index_table_release(&pool->table);
	arena_release(&pool->arena);
	VEC_RELEASE(&pool->strings);
}
