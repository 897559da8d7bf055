#include "trailer.h"

void trailer_append(struct outbuf *bytes, size_t start, uint64_t sample_type, const struct trailer *trailer)
{
	const int32_t task[] = { trailer->pid, trailer->tid }, cpu[] = { trailer->cpu, 0 };
	const struct {
		uint64_t bit;
		const void *value;
	} fields[] = {
		{ PERF_SAMPLE_TID, task }, { PERF_SAMPLE_TIME, &trailer->time },     { PERF_SAMPLE_ID, &trailer->id },
		{ PERF_SAMPLE_CPU, cpu },  { PERF_SAMPLE_IDENTIFIER, &trailer->id },
	};
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (sample_type & fields[i].bit)
			outbuf_write(bytes, fields[i].value, sizeof(uint64_t));
	store_u16(bytes->data + start + offsetof(struct perf_event_header, size), (uint16_t)(bytes->size - start));
}
