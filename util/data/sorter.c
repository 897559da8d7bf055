#include "sorter.h"

#include "base/pool.h"
#include "scan.h"

/* When the records that wait for the end of a round take this much memory, the older half goes ahead. */
enum { MAX_QUEUED_BYTES = 768 << 20 };

struct sorter {
	struct lanes *lanes;
	struct decoder *decoder;
	struct queue queue;
	uint64_t release_limit; /* queued records up to this time may go; 0 while reading on */
	uint64_t previous_round_time; /* the latest time when the last round ended */
	uint64_t forced_time; /* records up to this time were given out only to save memory */

	struct scan present, next;
	size_t runs_queued, marks_given; /* of the present scan */
	bool round_released; /* the next mark ends a round, and follows the records that it lets go */
	size_t block_memory; /* when the present scan was done; 0 once that has been acted on */

	struct job_queue *scanner;
	bool next_is_started;
	_Atomic bool scanning; /* so the lanes and their blocks are the other thread's */
};

struct sorter *sorter_new(struct lanes *lanes, struct decoder *decoder)
{
	struct sorter *sorter = xcalloc(1, sizeof(*sorter));
	sorter->lanes = lanes;
	sorter->decoder = decoder;
	sorter->scanner = job_queue_new_spare(1);
	return sorter;
}

static void release_scan(struct scan *scan, size_t runs_queued)
{
	for (size_t i = runs_queued; i < scan->runs.count; i++)
		block_drop(scan->runs.items[i].block);
	VEC_FOR_EACH (block, &scan->mark_blocks)
		block_drop(*block);
	VEC_RELEASE(&scan->runs);
	VEC_RELEASE(&scan->marks);
	VEC_RELEASE(&scan->mark_blocks);
	error_free(scan->failure);
}

void sorter_free(struct sorter *sorter)
{
	if (!sorter)
		return;
	job_queue_free(sorter->scanner);
	release_scan(&sorter->present, sorter->runs_queued);
	release_scan(&sorter->next, 0);
	queue_release(&sorter->queue);
	free(sorter);
}

struct lanes_position sorter_position(const struct sorter *sorter)
{
	return sorter->present.position;
}

static void run_scan(void *context)
{
	struct sorter *sorter = context;
	scan_next(sorter->lanes, &sorter->next);
	sorter->scanning = false;
}

static void move_to_next_scan(struct sorter *sorter)
{
	bool is_ahead_of_scanner = sorter->scanning;
	job_queue_finish(sorter->scanner);
	queue_drop_spent(&sorter->queue);
	struct scan done = sorter->present;
	VEC_FOR_EACH (block, &done.mark_blocks)
		block_drop(*block);
	done.runs.count = done.mark_blocks.count = 0;
	if (!sorter->next_is_started)
		run_scan(sorter);

	sorter->present = sorter->next;
	sorter->next = done;
	sorter->next.latest_time = sorter->present.latest_time;
	sorter->runs_queued = sorter->marks_given = 0;
	sorter->block_memory = sorter->lanes->pool.allocated_bytes + 1;

	/* Whichever thread has time to spare gives pages back. */
	struct block *retired = is_ahead_of_scanner ? block_pool_take_retired(&sorter->lanes->pool) : nullptr;
	/* A thread that waited on a pipe could not be joined. */
	sorter->scanning = sorter->next_is_started =
		!sorter->present.is_last && !sorter->present.describing_lane && sorter->decoder->recording->seekable;
	if (sorter->next_is_started)
		job_queue_add(sorter->scanner, run_scan, sorter);
	blocks_give_back(retired);
}

static struct error *queue_runs(struct sorter *sorter, size_t end)
{
	for (; sorter->runs_queued < end; sorter->runs_queued++) {
		const struct run *run = &sorter->present.runs.items[sorter->runs_queued];
		if (run->time < sorter->forced_time)
			return error_new(ERROR_LIMIT,
					 "cannot read '%s': more than %d MB of its records are out of order; unpack it "
					 "into a plain file with 'idperf inject' first",
					 sorter->decoder->recording->name, MAX_QUEUED_BYTES >> 20);
		queue_add(&sorter->queue, *run);
	}
	return nullptr;
}

/* Gives out the marks up to the next end of a round, and sets the limit for that. */
static struct error *take_marks(struct sorter *sorter, struct stream_batch *batch)
{
	struct scan *scan = &sorter->present;
	while (sorter->marks_given < scan->marks.count && batch->count < BATCH_CAPACITY) {
		const struct scan_mark *mark = &scan->marks.items[sorter->marks_given];
		bool describes = scan->describing_lane && sorter->marks_given + 1 == scan->marks.count;
		bool releases = ends_round(sorter->lanes, &mark->record) && !sorter->round_released;
		if (batch->count && (describes || releases))
			break;
		TRY(queue_runs(sorter, mark->runs_before));
		sorter->round_released = releases;
		if (releases) {
			sorter->release_limit = sorter->previous_round_time;
			sorter->previous_round_time = mark->latest_time;
			break;
		}
		sorter->marks_given++;
		struct error *err = describes ? decoder_apply(sorter->decoder, &mark->record) : nullptr;
		if (err)
			return lanes_judge(sorter->lanes, scan->describing_lane, err);
		batch->records[batch->count++] = mark->record;
	}
	return nullptr;
}

static bool relieve_queue(struct sorter *sorter)
{
	const struct queue *queue = &sorter->queue;
	size_t block_memory = sorter->block_memory;
	sorter->block_memory = 0;
	if (!block_memory || block_memory + queue_memory(queue) <= MAX_QUEUED_BYTES || !queue->heap.count)
		return false;
	uint64_t earliest = queue->heap.items[0].time;
	sorter->release_limit = earliest + (sorter->present.latest_time - earliest) / 2;
	sorter->forced_time = MAX(sorter->forced_time, sorter->release_limit);
	return true;
}

struct error *sorter_next(struct sorter *sorter, struct stream_batch *ret)
{
	struct scan *scan = &sorter->present;
	if (!sorter->scanning)
		queue_drop_spent(&sorter->queue);
	for (ret->count = 0; !ret->count;) {
		if (sorter->release_limit) {
			queue_take(&sorter->queue, sorter->decoder, sorter->release_limit, ret);
			if (ret->count)
				break;
			sorter->release_limit = 0;
		}
		if (sorter->marks_given < scan->marks.count) {
			TRY(take_marks(sorter, ret));
			continue;
		}
		TRY(queue_runs(sorter, scan->runs.count));
		TRY(TAKE(scan->failure));
		if (scan->is_last) {
			queue_take(&sorter->queue, sorter->decoder, UINT64_MAX, ret);
			break;
		}
		if (!relieve_queue(sorter))
			move_to_next_scan(sorter);
	}
	return nullptr;
}
