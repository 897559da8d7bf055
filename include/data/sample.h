/* sample: the fields of a SAMPLE record, or of another record's trailer. Pointers lead into the record, unaligned. */
#pragma once

#include "data/event.h"
#include "data/record.h"

enum { BRANCH_ENTRY_SIZE = 24 }; /* u64 from, to, flags */

struct sample_counter {
	uint64_t value, id;
};

/* An absent field is zero, except: pid, tid and cpu are -1, and period is the attr's. */
struct sample {
	uint64_t ip, time, addr, id, period, cgroup;
	int32_t pid, tid, cpu;
	uint32_t chain_length;
	const uint8_t *chain; /* u64 each, leaf first, with PERF_CONTEXT_* markers */
	uint32_t counter_count; /* PERF_SAMPLE_READ; see sample_counter() */
	uint32_t branch_count;
	const uint8_t *counters;
	const uint8_t *branches;
	uint64_t user_regs_abi;
	const uint8_t *user_regs; /* a u64 for each bit of attr.sample_regs_user; null when there are none */
	const uint8_t *user_stack;
	uint64_t user_stack_size; /* the bytes that hold stack */
	uint64_t user_stack_room; /* the bytes that were set aside for it */
};

/* False when the record is too short for its fields. */
bool sample_parse(const struct event *event, const struct record *record, struct sample *ret);

struct sample_start {
	uint64_t ip;
	int32_t pid, tid;
};

/* A quick look at a sample from the reader whose event has both PERF_SAMPLE_IP and PERF_SAMPLE_TID. */
static inline struct sample_start sample_parse_start(const struct event *event, const struct record *record)
{
	const uint8_t *at = record->bytes + RECORD_HEADER_SIZE;
	at += event->attr.sample_type & PERF_SAMPLE_IDENTIFIER ? sizeof(uint64_t) : 0;
	return (struct sample_start){ load_u64(at), (int32_t)load_u32(at + sizeof(uint64_t)),
				      (int32_t)load_u32(at + sizeof(uint64_t) + sizeof(uint32_t)) };
}

/* Reads pid, tid, time, id and cpu from the trailer of a kernel record that is not a sample. */
void sample_parse_trailer(const struct event *event, const struct record *record, struct sample *ret);

/* Counter `index` of a sample of this event. */
struct sample_counter sample_counter(const struct event *event, const struct sample *sample, uint32_t index);
