#include "scan.h"

enum {
	/* A stretch ends with a round if it can, since that is when the second pass has work. */
	LEAST_STRETCH = 2 << 20,
	MAX_STRETCH = 32 << 20,
	MAX_RUNS_AND_MARKS = 1 << 16,
};

/* A directory's files are read side by side, so that the oldest records are always among those queued. */
static struct lane *lane_furthest_behind(struct lanes *lanes)
{
	struct lane *behind = nullptr;
	VEC_FOR_EACH (lane, lanes)
		if (!lane->ended && (!behind || lane->last_time < behind->last_time))
			behind = lane;
	return behind;
}

static void add_mark(struct scan *scan, const struct record *record, struct block *block)
{
	if (!scan->mark_blocks.count || scan->mark_blocks.items[scan->mark_blocks.count - 1] != block)
		VEC_PUSH(&scan->mark_blocks, block_hold(block));
	VEC_PUSH(&scan->marks, { *record, scan->runs.count, scan->latest_time });
}

/* `last_time` is that of the last record in a run. */
static void add_batch(struct scan *scan, const struct stream_batch *batch, uint64_t *last_time)
{
	struct run *open = scan->runs.count ? &scan->runs.items[scan->runs.count - 1] : nullptr;
	if (open && open->block != batch->block)
		open = nullptr;
	uint64_t previous = *last_time;
	for (const struct record *record = batch->records; record < batch->records + batch->count; record++) {
		if (UNLIKELY(!record->time)) {
			add_mark(scan, record, batch->block);
			continue;
		}
		if (UNLIKELY(!open || record->bytes != open->end || record->time < previous)) {
			open = VEC_ADD(&scan->runs);
			*open = (struct run){ .time = record->time,
					      .pos = record->bytes,
					      .block = block_hold(batch->block) };
		}
		open->end = record->bytes + record->size;
		previous = record->time;
		scan->latest_time = MAX(scan->latest_time, previous);
	}
	*last_time = previous;
}

static bool is_enough(const struct lanes *lanes, const struct scan *scan, size_t size, const struct record *last)
{
	/* A pipe's next bytes may be long in coming. */
	if (scan->marks.count && !lanes->decoder->recording->seekable)
		return true;
	return size >= (ends_round(lanes, last) ? LEAST_STRETCH : MAX_STRETCH) ||
	       scan->runs.count + scan->marks.count >= MAX_RUNS_AND_MARKS;
}

void scan_next(struct lanes *lanes, struct scan *scan)
{
	scan->runs.count = scan->marks.count = scan->mark_blocks.count = 0;
	scan->describing_lane = nullptr;
	struct stream_batch batch;
	uint64_t last_time = 0;
	for (size_t size = 0;;) {
		struct lane *lane = lane_furthest_behind(lanes);
		scan->failure = lane ? lanes_read(lanes, lane, &batch) : nullptr;
		scan->is_last = !lane || scan->failure;
		if (!lane || scan->failure)
			break;
		if (lane->ended)
			continue;
		const struct record *last = &batch.records[batch.count - 1];
		size += (size_t)(last->bytes - batch.records[0].bytes) + last->size + last->payload_size;
		lane->last_time = MAX(lane->last_time, batch.records[0].time);
		add_batch(scan, &batch, &last_time);
		if (decoder_is_changed_by(lanes->decoder, last))
			scan->describing_lane = lane;
		if (scan->describing_lane || is_enough(lanes, scan, size, last))
			break;
	}
	scan->position = lanes_position(lanes);
}
