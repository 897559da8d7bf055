/*
 * space: the mappings of one address space, sorted and disjoint. A copy shares its memory with the original until
 * either changes, so a fork costs nothing, and a change costs the same however many mappings there are.
 * All zeros is empty. Spaces that share memory belong to one thread.
 */
#pragma once

#include "base/compiler.h"

struct mapping {
	uint64_t start, end;
	uint64_t offset; /* in the binary, of `start` */
	uint32_t binary; /* the caller's number for what is mapped */
};

struct space {
	struct space_index *index;
};

static inline bool mapping_holds(const struct mapping *mapping, uint64_t address)
{
	return address - mapping->start < mapping->end - mapping->start;
}

/* The new mapping wins: older ones that it covers are dropped, trimmed or split. An empty one changes nothing. */
void space_map(struct space *space, const struct mapping *mapping);
void space_unmap(struct space *space, uint64_t start, uint64_t end);

/* These results last until the space changes. */

/* The first mapping that ends after `address`, or null. Passing each result's `end` walks them all. */
const struct mapping *space_next(const struct space *space, uint64_t address);

static inline const struct mapping *space_find(const struct space *space, uint64_t address)
{
	const struct mapping *mapping = space_next(space, address);
	return mapping && mapping->start <= address ? mapping : nullptr;
}

struct space space_copy(const struct space *space);
void space_release(struct space *space);
