#include "block.h"

#include "base/alloc.h"

#include <sys/mman.h>

enum { MAX_RETIRED_BYTES = 24 << 20, PAGER_STEP = 8 << 20 };

struct block *block_allocate(struct block_pool *pool, size_t size)
{
	struct block *block = pool->spares;
	if (block && size == BLOCK_SIZE) {
		pool->spares = block->next;
	} else {
		block = xmalloc(sizeof(*block) + size);
		*block = (struct block){ .bytes = (uint8_t *)(block + 1), .size = size, .pool = pool };
	}
	pool->allocated_bytes += size;
	return block_hold(block);
}

struct block *block_over_mapping(struct block_pool *pool, uint8_t *bytes, size_t size)
{
	struct block *block = xmalloc(sizeof(*block));
	*block = (struct block){ .size = size, .mapped = true, .pool = pool };
	block->bytes = bytes;
	pool->mapped_bytes += size;
	return block_hold(block);
}

void block_give_back_pages(const struct block *block)
{
	madvise(block->bytes, block->size, MADV_DONTNEED);
}

struct block *block_pool_take_retired(struct block_pool *pool)
{
	pool->retired_bytes = 0;
	return TAKE(pool->retired);
}

void blocks_give_back(struct block *retired)
{
	while (retired) {
		struct block *block = retired;
		retired = block->next;
		/* Each call interrupts the other threads, so neighbours go together. */
		if (retired && retired->bytes <= block->bytes && block->bytes <= retired->bytes + retired->size)
			retired->size = MAX(retired->size, (size_t)(block->bytes - retired->bytes) + block->size);
		else
			block_give_back_pages(block);
		free(block);
	}
}

void block_drop(struct block *block)
{
	if (!block || --block->holders)
		return;
	struct block_pool *pool = block->pool;
	if (block->mapped) {
		pool->mapped_bytes -= block->size;
		block->next = pool->retired;
		pool->retired = block;
		if ((pool->retired_bytes += block->size) > MAX_RETIRED_BYTES)
			blocks_give_back(block_pool_take_retired(pool));
		return;
	}
	pool->allocated_bytes -= block->size;
	if (block->size == BLOCK_SIZE) {
		block->next = pool->spares;
		pool->spares = block;
	} else {
		free(block);
	}
}

static void run_pager(void *context)
{
	struct pager *pager = context;
	/* Only a hint: where it fails, the pages fault in as they are read. */
	madvise(pager->start, (size_t)(pager->end - pager->start), MADV_POPULATE_READ);
	blocks_give_back(TAKE(pager->retired));
}

void block_pool_start_pager(struct block_pool *pool)
{
	pool->pager.queue = pool_thread_count() > 1 ? job_queue_new_spare(1) : nullptr;
}

void block_pool_turn_pages(struct block_pool *pool, uint8_t *reached, uint8_t *limit)
{
	struct pager *pager = &pool->pager;
	if (!pager->queue || limit - reached <= 2 * (ptrdiff_t)PAGER_STEP) {
		blocks_give_back(block_pool_take_retired(pool));
	} else if ((!pager->start || reached >= pager->start) && !job_queue_is_working(pager->queue)) {
		/* Where the reader is the faster, it maps a step for itself and the pager the one after. */
		job_queue_finish(pager->queue);
		pager->start = reached + PAGER_STEP;
		pager->end = pager->start + PAGER_STEP;
		pager->retired = block_pool_take_retired(pool);
		job_queue_add(pager->queue, run_pager, pager);
	}
}

void block_pool_settle(struct block_pool *pool)
{
	if (pool->pager.queue)
		job_queue_finish(pool->pager.queue);
	pool->pager.start = nullptr;
	blocks_give_back(block_pool_take_retired(pool));
}

void block_pool_release(struct block_pool *pool)
{
	job_queue_free(TAKE(pool->pager.queue));
	while (pool->spares) {
		struct block *spare = pool->spares;
		pool->spares = spare->next;
		free(spare);
	}
}
