/* block: a stretch of input in memory. Whoever holds a block keeps its bytes in place. */
#pragma once

#include "base/pool.h"

enum { BLOCK_SIZE = 256 << 10 }; /* of those that are allocated; it stays in a processor's own cache */

struct block {
	uint8_t *bytes;
	size_t size;
	uint32_t holders;
	bool mapped; /* a stretch of a mapped file, whose pages are given back once nobody holds it */
	struct block_pool *pool;
	struct block *next; /* of those that nobody holds */
};

/* Mapping pages and giving them back costs as much as reading them, so another thread may do it. */
struct pager {
	struct job_queue *queue; /* Null to do without */
	struct block *retired;
	uint8_t *start, *end; /* what was last asked for */
};

/* All zeros is empty. It outlives its blocks, and they belong to one thread at a time. */
struct block_pool {
	struct block *spares;
	struct block *retired; /* mapped blocks whose pages have yet to be given back */
	size_t retired_bytes;
	size_t allocated_bytes, mapped_bytes; /* of the blocks that are held */
	struct pager pager;
};

void block_pool_start_pager(struct block_pool *pool);
void block_pool_release(struct block_pool *pool);

/* Tells that a mapped file has been read up to `reached`, and will be read on to `limit`. */
void block_pool_turn_pages(struct block_pool *pool, uint8_t *reached, uint8_t *limit);

/* Call it before unmapping a file. */
void block_pool_settle(struct block_pool *pool);

/* The retired blocks, for any thread to pass to blocks_give_back(). */
struct block *block_pool_take_retired(struct block_pool *pool);
void blocks_give_back(struct block *retired);

/* The caller holds the result. */
struct block *block_allocate(struct block_pool *pool, size_t size);
struct block *block_over_mapping(struct block_pool *pool, uint8_t *bytes, size_t size);

/* Its pages fault in again if they are read. */
void block_give_back_pages(const struct block *block);

static inline struct block *block_hold(struct block *block)
{
	block->holders++;
	return block;
}

/* Accepts null. */
void block_drop(struct block *block);
