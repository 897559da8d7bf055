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
	struct run open; /* the run that may still grow; `pos` is NULL when there is none */
	uint64_t open_last_time;
	uint64_t run_count;
	uint64_t latest_time; /* of all that were ever added */
	VEC(struct block *) spent; /* kept for the records that were last given out */
};

void queue_release(struct queue *queue);

/* Queues the batch's records that have a time, and leaves the others in it. */
void queue_add(struct queue *queue, struct stream_batch *batch);

/* Fills `ret` with the earliest records up to the time `limit`. They last until the next call. */
void queue_take(struct queue *queue, struct decoder *decoder, uint64_t limit, struct stream_batch *ret);

static inline size_t queue_memory(const struct queue *queue)
{
	return queue->heap.count * sizeof(struct run);
}
