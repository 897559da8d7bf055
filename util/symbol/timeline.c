#include "timeline.h"

#include "base/keyed.h"

static size_t leaf_of(const struct timeline *timeline, uint64_t address)
{
	return timeline->bounds.count + KEYED_RANK(&timeline->bounds, address) - 1;
}

static void enter_node(struct timeline *timeline, size_t node, uint64_t number)
{
	if (timeline->members)
		timeline->members[--timeline->node_starts[node]] = number;
	else
		timeline->node_starts[node]++;
}

/* Counts each node's members, or once there is room for them, fills the lists from their ends. */
static void enter_ranges(struct timeline *timeline, const struct range_map *ranges)
{
	for (size_t i = ranges->count; i--;) {
		const struct range *range = &ranges->items[i];
		for (size_t low = leaf_of(timeline, range->start), high = leaf_of(timeline, range->end); low < high;
		     low /= 2, high /= 2) {
			if (low % 2)
				enter_node(timeline, low++, range->value);
			if (high % 2)
				enter_node(timeline, --high, range->value);
		}
	}
}

void timeline_init(struct timeline *timeline, const struct range_map *ranges)
{
	*timeline = (struct timeline){};
	VEC_FOR_EACH (range, ranges) {
		VEC_PUSH(&timeline->bounds, range->start);
		VEC_PUSH(&timeline->bounds, range->end);
	}
	KEYED_SORT(&timeline->bounds);
	size_t distinct = 0;
	VEC_FOR_EACH (bound, &timeline->bounds)
		if (!distinct || *bound != timeline->bounds.items[distinct - 1])
			timeline->bounds.items[distinct++] = *bound;
	timeline->bounds.count = distinct;

	size_t nodes = 2 * distinct;
	timeline->node_starts = xcalloc(nodes + 1, sizeof(*timeline->node_starts));
	enter_ranges(timeline, ranges);
	for (size_t node = 1; node <= nodes; node++)
		timeline->node_starts[node] += timeline->node_starts[node - 1];
	timeline->members = xcalloc(timeline->node_starts[nodes] + 1, sizeof(*timeline->members));
	enter_ranges(timeline, ranges);
}

void timeline_release(struct timeline *timeline)
{
	VEC_RELEASE(&timeline->bounds);
	free(timeline->node_starts);
	free(timeline->members);
}

uint32_t timeline_find(const struct timeline *timeline, uint64_t address, uint32_t limit)
{
	if (!limit || !timeline->bounds.count || address < timeline->bounds.items[0])
		return NO_INDEX;
	uint64_t best_plus_one = 0;
	for (size_t node = leaf_of(timeline, address); node; node /= 2) {
		const uint64_t *members = timeline->members + timeline->node_starts[node];
		size_t count = timeline->node_starts[node + 1] - timeline->node_starts[node];
		size_t rank = keyed_rank(members, count, sizeof(*members), limit - 1);
		if (rank)
			best_plus_one = MAX(best_plus_one, members[rank - 1] + 1);
	}
	return (uint32_t)(best_plus_one - 1);
}
