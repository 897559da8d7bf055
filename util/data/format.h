/* format: the on-disk shapes that the reader and the writer share. Documentation/perf-data.md explains them. */
#pragma once

#include "data/features.h"
#include "data/record.h"

constexpr uint64_t FILE_MAGIC = 0x32454c4946524550; /* "PERFILE2" from a little-endian writer */

struct file_section {
	uint64_t offset, size;
};

struct pipe_header {
	uint64_t magic, size;
};

struct file_header {
	uint64_t magic, size;
	uint64_t attr_entry_size; /* an attr and the section of its ids */
	struct file_section attrs, data, event_types;
	uint64_t feature_bits[FEATURE_LIMIT / 64];
};

#define ANONYMOUS_GROUP "{anon_group}"

enum event_update_kind { EVENT_UPDATE_UNIT, EVENT_UPDATE_SCALE, EVENT_UPDATE_NAME, EVENT_UPDATE_CPUS };

enum {
	MAX_EVENTS = 1 << 16,
	MAX_EVENT_IDS = 1 << 23,
	MAX_ATTR_SIZE = 4096,
	MAX_FEATURE_BYTES = 512 << 20, /* all of them together */
	MAX_PAYLOAD_SIZE = 1 << 30, /* after one AUXTRACE or TRACING_DATA record */
	MAX_PROLOGUE_SIZE = 256 << 20, /* a pipe's leading attrs and features */
};

/* The sample fields that are one word each and come before all others. */
constexpr uint64_t SAMPLE_FIXED_FIELDS = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
					 PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
					 PERF_SAMPLE_PERIOD;
constexpr uint64_t TRAILER_FIELDS = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
				    PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
constexpr uint64_t SAMPLE_KNOWN_FIELDS = ((uint64_t)PERF_SAMPLE_WEIGHT_STRUCT << 1) - 1;

/* Newer than the system's header may be. */
enum { READ_FORMAT_LOST = 1 << 4, BRANCH_SAMPLE_COUNTERS = 1 << 19, REGS_ABI_SIMD = 4 };
constexpr uint64_t READ_KNOWN_FIELDS = ((uint64_t)READ_FORMAT_LOST << 1) - 1;
constexpr uint64_t CONTEXT_USER_DEFERRED = (uint64_t)-640;

/* The bytes that these one-word fields take. */
static inline uint16_t fields_size(uint64_t fields)
{
	return (uint16_t)(sizeof(uint64_t) * (size_t)__builtin_popcountll(fields));
}

constexpr uint64_t READ_TIMES = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;

/* The bytes that one counter takes, without the times. */
static inline size_t counter_size(uint64_t read_format)
{
	return sizeof(uint64_t) + fields_size(read_format & (PERF_FORMAT_ID | READ_FORMAT_LOST));
}

/* Is a record long enough for the fixed fields of its type, and is its name terminated? */
bool record_is_well_formed(const struct record *record);
