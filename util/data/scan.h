/*
 * scan: the first pass of time order, over one stretch of a recording. It checks the records and finds their sorted
 * runs. It changes nothing but the lanes, so it can run beside the second pass over the stretch before.
 */
#pragma once

#include "lanes.h"
#include "queue.h"

/* A record without a time, which goes out as it is met. */
struct scan_mark {
	struct record record;
	size_t runs_before;
	uint64_t latest_time; /* of those runs */
};

/* All zeros is empty. Each run holds its block. */
struct scan {
	VEC(struct run) runs;
	VEC(struct scan_mark) marks;
	VEC(struct block *) mark_blocks;
	uint64_t latest_time;
	struct lanes_position position;
	struct lane *describing_lane; /* set when the last mark is from it and must be applied before reading on */
	struct error *failure; /* follows the runs and marks */
	bool is_last;
};

/* Reads on into `scan`, whose earlier runs and blocks the caller has taken over. */
void scan_next(struct lanes *lanes, struct scan *scan);

/* Does this record let earlier ones go? Rounds say nothing of a directory's other files. */
static inline bool ends_round(const struct lanes *lanes, const struct record *record)
{
	return record->type == RECORD_FINISHED_ROUND && lanes->count == 1;
}
