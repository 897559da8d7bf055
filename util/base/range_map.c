#include "base/range_map.h"

#include "base/keyed.h"

/* The ranges that have begun, with the winner on top. Those that have ended leave once they come up. */
struct heap {
	const struct range **items;
	size_t count, capacity;
	enum range_winner winner;
};

static bool beats(const struct heap *heap, const struct range *a, const struct range *b)
{
	return heap->winner == HIGHEST_VALUE_WINS ? a->value > b->value : a->value < b->value;
}

static void heap_push(struct heap *heap, const struct range *range)
{
	VEC_RESERVE(heap, 1);
	size_t at = heap->count++;
	for (; at && beats(heap, range, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = range;
}

static void heap_pop(struct heap *heap)
{
	const struct range *last = heap->items[--heap->count];
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		if (child + 1 < heap->count && beats(heap, heap->items[child + 1], heap->items[child]))
			child++;
		if (!beats(heap, heap->items[child], last))
			break;
		heap->items[at] = heap->items[child];
	}
	heap->items[at] = last;
}

static bool is_disjoint(const struct range_map *map)
{
	for (size_t i = 1; i < map->count; i++)
		if (map->items[i].start < map->items[i - 1].end)
			return false;
	return true;
}

static void append_piece(struct range_map *map, uint64_t start, uint64_t end, uint64_t value)
{
	struct range *last = map->count ? &map->items[map->count - 1] : nullptr;
	if (last && last->end == start && last->value == value)
		last->end = end;
	else
		range_map_add(map, start, end, value);
}

void range_map_finish(struct range_map *map, enum range_winner winner)
{
	KEYED_SORT(map);
	if (is_disjoint(map))
		return;

	struct range_map pieces = {};
	struct heap open = { .winner = winner };
	uint64_t position = 0;
	for (size_t next = 0; next <= map->count; next++) {
		uint64_t limit = next < map->count ? map->items[next].start : UINT64_MAX;
		while (open.count && position < limit) {
			const struct range *top = open.items[0];
			if (top->end > position) {
				append_piece(&pieces, position, MIN(top->end, limit), top->value);
				position = MIN(top->end, limit);
			}
			if (top->end <= position)
				heap_pop(&open);
		}
		position = limit;
		if (next < map->count)
			heap_push(&open, &map->items[next]);
	}
	VEC_RELEASE(&open);
	range_map_release(map);
	*map = pieces;
}

const struct range *range_map_find(const struct range_map *map, uint64_t address)
{
	const struct range *range = KEYED_FLOOR(map, address);
	return range && address < range->end ? range : nullptr;
}

void range_map_release(struct range_map *map)
{
	VEC_RELEASE(map);
}
