/*
 * timeline: ranges of addresses, numbered in the order in which they came into use, any of which may cover earlier
 * ones. It finds the last one at an address among the first so many, in logarithmic time however they overlap.
 */
#pragma once

#include "base/range_map.h"

/* A segment tree whose leaves are the stretches between neighbouring bounds. */
struct timeline {
	VEC(uint64_t) bounds;
	size_t *node_starts; /* of each node's list in `members`, and of the end */
	uint64_t *members; /* the ranges that cover a node but not its parent, in ascending order */
};

/* The ranges' values are their numbers, and ascend. */
void timeline_init(struct timeline *timeline, const struct range_map *ranges);
void timeline_release(struct timeline *timeline);

/* The highest number below `limit` whose range holds `address`, or NO_INDEX. */
uint32_t timeline_find(const struct timeline *timeline, uint64_t address, uint32_t limit);
