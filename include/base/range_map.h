/* range_map: which of many ranges, which may overlap, holds an address. All zeros is empty. Add, finish, then find. */
#pragma once

#include "base/alloc.h"

struct range {
	uint64_t start, end;
	uint64_t value;
};

struct range_map {
	struct range *items;
	size_t count, capacity;
};

static inline void range_map_add(struct range_map *map, uint64_t start, uint64_t end, uint64_t value)
{
	if (start < end)
		VEC_PUSH(map, { start, end, value });
}

enum range_winner { HIGHEST_VALUE_WINS, LOWEST_VALUE_WINS };

/* Leaves `items` sorted and disjoint. */
void range_map_finish(struct range_map *map, enum range_winner winner);

/* Null when no range holds the address. */
const struct range *range_map_find(const struct range_map *map, uint64_t address);

void range_map_release(struct range_map *map);

/* start + size, stopping at the end of the address space. */
static inline uint64_t range_end(uint64_t start, uint64_t size)
{
	return start + MIN(size, UINT64_MAX - start);
}
