/*
 * rings: the buffers that the kernel writes to, on each CPU one for samples, one for tracking records and a doorbell.
 * Each belongs to an idle event of its own, so it outlives the threads whose events are sent to it.
 */
#pragma once

#include "event_open.h"

#include "data/record.h"

struct ring {
	int fd;
	int cpu;
	struct perf_event_mmap_page *page;
	const uint8_t *data;
	uint64_t size;
	uint64_t tail, head; /* what lies between them is ours to read */
};

struct ring_list {
	struct ring *items;
	size_t count, capacity;
};

struct rings {
	struct ring_list samples, tracking;
	struct ring_list doorbells; /* never read and never full: each record in one wakes us */
};

struct rings_request {
	const struct cpu_list *sampled_cpus, *online_cpus;
	pid_t tid; /* ANY_TASK or OWN_TASK */
	int32_t clock_id;
	uint64_t size; /* of a sample ring, which must then be had; or 0 to go by `data_rate` and by what we may lock */
	uint64_t data_rate;
	bool wake_for_each_sample;
};

/* `rings` starts as all zeros. Release it even after a failure. */
[[nodiscard]] struct error *rings_open(struct rings *rings, const struct rings_request *request);
void rings_release(struct rings *rings);

/* While they are muted, doorbells cost the tasks that ring them next to nothing. */
void rings_mute_doorbells(const struct rings *rings, bool mute);

/* Moves `head` up to what the kernel has written. */
static inline void ring_snapshot(struct ring *ring)
{
	ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

/* Gives everything up to `head` back to the kernel. */
static inline void ring_consume(struct ring *ring)
{
	ring->tail = ring->head;
	__atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
}

/* Room for a record that wraps around the end of its ring. */
struct ring_scratch {
	alignas(8) uint8_t bytes[UINT16_MAX + 1];
};

/* The record at `position`, without its time and event. */
static inline struct record ring_record(const struct ring *ring, uint64_t position, struct ring_scratch *scratch)
{
	uint64_t offset = position & (ring->size - 1), before_end = ring->size - offset;
	struct perf_event_header header;
	memcpy(&header, ring->data + offset, sizeof(header));
	struct record record = { ring->data + offset, .type = header.type, .misc = header.misc, .size = header.size };
	if (UNLIKELY(header.size > before_end)) {
		memcpy(scratch->bytes, record.bytes, before_end);
		memcpy(scratch->bytes + before_end, ring->data, header.size - before_end);
		record.bytes = scratch->bytes;
	}
	return record;
}
