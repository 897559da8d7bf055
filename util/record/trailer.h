/* trailer: completes a kernel record that the recorder made or changed, so that it belongs to one of the events. */
#pragma once

#include "base/outbuf.h"
#include "data/record.h"

struct trailer {
	int32_t pid, tid, cpu;
	uint64_t time, id;
};

/* `bytes` holds a header and a body from `start` on. Appends the trailer and sets the size in the header. */
void trailer_append(struct outbuf *bytes, size_t start, uint64_t sample_type, const struct trailer *trailer);

/* The record at `bytes`, as of the first event. */
static inline struct record record_at(const void *bytes, uint64_t time)
{
	struct perf_event_header header;
	memcpy(&header, bytes, sizeof(header));
	return (struct record){ bytes, time, header.type, header.misc, header.size, 0, 0 };
}
