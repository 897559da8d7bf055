#include "replay/space.h"

#include "base/alloc.h"

#include <string.h>

/* A space is an array of chunks, each an array of mappings. Both levels are copied on write. No chunk is empty. */
enum { CHUNK_LIMIT = 128 };

struct chunk {
	uint32_t references, count, capacity;
	struct mapping mappings[];
};

struct chunk_link {
	uint64_t end; /* of the chunk's last mapping */
	struct chunk *chunk;
};

struct space_index {
	uint32_t references;
	VEC(struct chunk_link) links;
};

struct position {
	size_t link, mapping;
};

static struct chunk *chunk_new(const struct mapping *mappings, uint32_t count)
{
	uint32_t capacity = MIN(MAX(2 * count, 8), CHUNK_LIMIT);
	struct chunk *chunk = xmalloc(sizeof(*chunk) + capacity * sizeof(*mappings));
	*chunk = (struct chunk){ .references = 1, .count = count, .capacity = capacity };
	memcpy(chunk->mappings, mappings, count * sizeof(*mappings));
	return chunk;
}

static void chunk_drop(struct chunk *chunk)
{
	if (--chunk->references == 0)
		free(chunk);
}

/* Where the first mapping that ends after `address` is; `link` is the number of links if there is none. */
static inline struct position locate(const struct space_index *index, uint64_t address)
{
	size_t link = 0;
	for (size_t count = index->links.count; count;) {
		size_t half = count / 2;
		bool before = index->links.items[link + half].end <= address;
		link += before ? half + 1 : 0;
		count = before ? count - half - 1 : half;
	}
	if (link == index->links.count)
		return (struct position){ link, 0 };

	const struct chunk *chunk = index->links.items[link].chunk;
	size_t mapping = 0;
	for (size_t count = chunk->count; count > 1; count -= count / 2)
		mapping += chunk->mappings[mapping + count / 2 - 1].end <= address ? count / 2 : 0;
	return (struct position){ link, mapping };
}

const struct mapping *space_next(const struct space *space, uint64_t address)
{
	const struct space_index *index = space->index;
	if (!index)
		return nullptr;
	struct position at = locate(index, address);
	return at.link < index->links.count ? &index->links.items[at.link].chunk->mappings[at.mapping] : nullptr;
}

static struct space_index *own_index(struct space *space)
{
	struct space_index *shared = space->index;
	if (shared && shared->references == 1)
		return shared;
	space->index = xcalloc(1, sizeof(*space->index));
	space->index->references = 1;
	if (shared) {
		shared->references--;
		VEC_FOR_EACH (link, &shared->links) {
			link->chunk->references++;
			VEC_PUSH(&space->index->links, *link);
		}
	}
	return space->index;
}

/* Makes the chunk this space's alone, with room for one more mapping unless it is at the limit. */
static struct chunk *own_chunk(struct chunk_link *link)
{
	struct chunk *chunk = link->chunk;
	if (chunk->references > 1 || (chunk->count == chunk->capacity && chunk->count < CHUNK_LIMIT)) {
		link->chunk = chunk_new(chunk->mappings, chunk->count);
		chunk_drop(chunk);
	}
	return link->chunk;
}

static void note_end(struct chunk_link *link)
{
	link->end = link->chunk->mappings[link->chunk->count - 1].end;
}

static void insert_link(struct space_index *index, size_t at, struct chunk *chunk)
{
	VEC_RESERVE(&index->links, 1);
	struct chunk_link *link = &index->links.items[at];
	memmove(link + 1, link, (index->links.count++ - at) * sizeof(*link));
	link->chunk = chunk;
	note_end(link);
}

/* `mapping` overlaps nothing. */
static void insert(struct space_index *index, const struct mapping *mapping)
{
	if (!index->links.count) {
		insert_link(index, 0, chunk_new(mapping, 1));
		return;
	}
	struct position at = locate(index, mapping->start);
	if (at.link == index->links.count)
		at.mapping = index->links.items[--at.link].chunk->count;

	struct chunk *chunk = own_chunk(&index->links.items[at.link]);
	if (chunk->count == CHUNK_LIMIT) {
		chunk->count /= 2;
		note_end(&index->links.items[at.link]);
		insert_link(index, at.link + 1, chunk_new(chunk->mappings + chunk->count, chunk->count));
		if (at.mapping > chunk->count) {
			at.mapping -= chunk->count;
			chunk = index->links.items[++at.link].chunk;
		}
	}
	struct mapping *slot = &chunk->mappings[at.mapping];
	memmove(slot + 1, slot, (chunk->count++ - at.mapping) * sizeof(*slot));
	*slot = *mapping;
	note_end(&index->links.items[at.link]);
}

static void erase(struct space_index *index, struct position at)
{
	struct chunk_link *link = &index->links.items[at.link];
	if (link->chunk->count == 1) {
		chunk_drop(link->chunk);
		memmove(link, link + 1, (--index->links.count - at.link) * sizeof(*link));
		return;
	}
	struct chunk *chunk = own_chunk(link);
	struct mapping *slot = &chunk->mappings[at.mapping];
	memmove(slot, slot + 1, (--chunk->count - at.mapping) * sizeof(*slot));
	note_end(link);
}

void space_unmap(struct space *space, uint64_t start, uint64_t end)
{
	for (const struct mapping *next; start < end && (next = space_next(space, start)) && next->start < end;) {
		struct mapping old = *next;
		struct space_index *index = own_index(space);
		erase(index, locate(index, start));
		if (old.start < start)
			insert(index, &(struct mapping){ old.start, start, old.offset, old.binary });
		if (old.end > end)
			insert(index, &(struct mapping){ end, old.end, old.offset + (end - old.start), old.binary });
	}
}

void space_map(struct space *space, const struct mapping *mapping)
{
	struct mapping added = *mapping; /* `mapping` may lie in the space itself */
	if (added.start >= added.end)
		return;
	space_unmap(space, added.start, added.end);
	insert(own_index(space), &added);
}

struct space space_copy(const struct space *space)
{
	if (space->index)
		space->index->references++;
	return *space;
}

void space_release(struct space *space)
{
	struct space_index *index = TAKE(space->index);
	if (!index || --index->references)
		return;
	VEC_FOR_EACH (link, &index->links)
		chunk_drop(link->chunk);
	VEC_RELEASE(&index->links);
	free(index);
}
