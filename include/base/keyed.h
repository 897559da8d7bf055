/* keyed: sorting and searching arrays whose items start with a 64-bit key and are a whole number of such words. */
#pragma once

#include "base/compiler.h"

/* Stable, linear, and next to free when the items are in order already. */
void keyed_sort(void *items, size_t count, size_t item_size);

/* How many of the sorted items have a key of at most `key`. */
static inline size_t keyed_rank(const void *items, size_t count, size_t item_size, uint64_t key)
{
	size_t low = 0;
	while (count) {
		size_t half = count / 2;
		bool above = *(const uint64_t *)((const char *)items + (low + half) * item_size) <= key;
		low = above ? low + count - half : low;
		count = half;
	}
	return low;
}

#define KEYED_SORT(vec) keyed_sort((vec)->items, (vec)->count, sizeof(*(vec)->items))
#define KEYED_RANK(vec, key) keyed_rank((vec)->items, (vec)->count, sizeof(*(vec)->items), key)

/* The last item whose key is at most `key`, or null. */
#define KEYED_FLOOR(vec, key) \
	({ \
		size_t rank_ = KEYED_RANK(vec, key); \
		rank_ ? &(vec)->items[rank_ - 1] : nullptr; \
	})
