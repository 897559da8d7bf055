/*
 * queue: records waiting for their turn by time. A ring's records are nearly sorted, so the queue keeps only where
 * each sorted run begins and ends, and merges the runs as it gives records out. Equal times keep their order.
 */
#pragma once

#include "stream.h"

struct run {
	uint64_t time; /* of the record at `pos` */
	uint64_t sequence;
	const uint8_t *pos, *end;
	struct block *block;
};

/* All zeros is empty. */
struct queue {
	VEC(struct run) heap; /* earliest first */
	uint64_t run_count;
	VEC(struct block *) spent; /* of runs that have been given out */
};

void queue_release(struct queue *queue);

/* Takes over the run's hold on its block, and gives it its sequence number. */
void queue_add(struct queue *queue, struct run run);

/* Fills `ret` with the earliest records up to the time `limit`. They last until queue_drop_spent(). */
void queue_take(struct queue *queue, const struct decoder *decoder, uint64_t limit, struct stream_batch *ret);
void queue_drop_spent(struct queue *queue);

static inline size_t queue_memory(const struct queue *queue)
{
	return queue->heap.count * sizeof(struct run);
}
