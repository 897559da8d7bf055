/* lifetimes: when each pid passed to a new process or lost its main thread, from records in any order. */
#pragma once

#include "base/alloc.h"
#include "data/record.h"

struct life_event {
	uint64_t pid; /* first, since it is the sort key */
	uint64_t time;
	bool is_exit;
};

/* All zeros is empty. */
struct lifetimes {
	VEC(struct life_event) events;
};

/* Both are 0 when no record tells. */
struct life_end {
	uint64_t exit_time, next_start;
};

void lifetimes_release(struct lifetimes *lifetimes);

/* Passes over records that neither start nor end a process. */
void lifetimes_add(struct lifetimes *lifetimes, const struct record *record);
void lifetimes_finish(struct lifetimes *lifetimes);

/* For the process that got this pid at `start`. Call lifetimes_finish() first. */
struct life_end lifetimes_end_of(const struct lifetimes *lifetimes, int32_t pid, uint64_t start);
