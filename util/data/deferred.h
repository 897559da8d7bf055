/*
 * deferred: joins the user frames that the kernel records on its return to user space to the samples that it took
 * before. Such a sample is held back until its thread's frames come, or until it is clear that they never will.
 */
#pragma once

#include "base/table.h"
#include "data/reader.h"

struct waiting_thread {
	uint64_t cookie;
	VEC(struct record) samples; /* their bytes are copies, owned here */
};

/* All zeros is empty. */
struct joiner {
	VEC(struct waiting_thread) threads;
	struct u64_map thread_of_tid;
	size_t waiting_bytes;
	VEC(struct record) output;
	struct arena output_bytes;
};

void joiner_release(struct joiner *joiner);

/* Replaces a batch, which may become empty, by what can be given out now. An empty batch is the end. */
void joiner_process(struct joiner *joiner, const struct event_list *events, struct record_batch *batch);
