#include "queue.h"

void queue_drop_spent(struct queue *queue)
{
	VEC_FOR_EACH (block, &queue->spent)
		block_drop(*block);
	queue->spent.count = 0;
}

void queue_release(struct queue *queue)
{
	queue_drop_spent(queue);
	VEC_FOR_EACH (run, &queue->heap)
		block_drop(run->block);
	VEC_RELEASE(&queue->heap);
	VEC_RELEASE(&queue->spent);
}

static inline bool precedes(const struct run *a, const struct run *b)
{
	return a->time < b->time || (a->time == b->time && a->sequence < b->sequence);
}

void queue_add(struct queue *queue, struct run run)
{
	run.sequence = queue->run_count++;
	VEC_RESERVE(&queue->heap, 1);
	struct run *runs = queue->heap.items;
	size_t at = queue->heap.count++;
	for (; at && precedes(&run, &runs[(at - 1) / 2]); at = (at - 1) / 2)
		runs[at] = runs[(at - 1) / 2];
	runs[at] = run;
}

/* Puts `run` in the heap in place of the first one. */
static inline void replace_first(struct queue *queue, struct run run)
{
	struct run *runs = queue->heap.items;
	size_t count = queue->heap.count, at = 0;
	for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
		child += child + 1 < count && precedes(&runs[child + 1], &runs[child]);
		if (!precedes(&runs[child], &run))
			break;
		runs[at] = runs[child];
	}
	runs[at] = run;
}

/* The stream has checked these bytes, but a mapped file can be rewritten under us: hence the bounds once more. */
static inline bool decode_head(const struct decoder *decoder, const struct run *run, struct record *ret)
{
	if (run->end - run->pos < RECORD_HEADER_SIZE)
		return false;
	record_start(ret, run->pos);
	return ret->size >= RECORD_HEADER_SIZE && ret->size <= run->end - run->pos && !record_is_from_tool(ret) &&
	       decoder_complete(decoder, ret);
}

/* The latest time at which a record of the first run still precedes all other runs. */
static inline uint64_t first_run_limit(const struct queue *queue)
{
	const struct run *runs = queue->heap.items;
	if (queue->heap.count == 1)
		return UINT64_MAX;
	const struct run *second = &runs[1 + (queue->heap.count > 2 && precedes(&runs[2], &runs[1]))];
	return second->time - (second->sequence < runs[0].sequence);
}

void queue_take(struct queue *queue, const struct decoder *decoder, uint64_t limit, struct stream_batch *ret)
{
	struct record *next = ret->records, *last = ret->records + BATCH_CAPACITY - 1;
	while (next < last && queue->heap.count && queue->heap.items[0].time <= limit) {
		struct run run = queue->heap.items[0];
		uint64_t run_limit = MIN(first_run_limit(queue), limit);
		bool more;
		while ((more = decode_head(decoder, &run, next)) && next->time <= run_limit && next < last) {
			prefetch_after(run.pos, next->size);
			run.pos += next->size;
			next++;
		}
		if (LIKELY(more)) {
			run.time = next->time;
		} else {
			VEC_PUSH(&queue->spent, run.block);
			run = queue->heap.items[--queue->heap.count];
		}
		replace_first(queue, run);
	}
	ret->count = (size_t)(next - ret->records);
}
