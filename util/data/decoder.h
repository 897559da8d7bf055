/* decoder: which event a record belongs to and when it happened, and the records that describe the recording. */
#pragma once

#include "base/table.h"
#include "data/reader.h"
#include "format.h"

enum { ID_CACHE_SIZE = 1024 };

/* Decoding changes nothing here, so threads may do it side by side. */
struct decoder {
	struct recording *recording;
	struct u64_map event_of_id;
	size_t id_count; /* repeated ones too */
	struct u64_entry id_cache[ID_CACHE_SIZE]; /* id 0 means event 0, so all zeros is right */
	/* Where records say which event is theirs. 0 when they do not, or when there is only one. */
	uint16_t sample_id_offset, trailer_id_distance;
};

void decoder_release(struct decoder *decoder);

/* The attr and the ids are in native order. */
[[nodiscard]] struct error *decoder_add_event(struct decoder *decoder, const uint8_t *attr, uint32_t attr_size,
					      const uint8_t *ids, size_t id_count);

/* Keeps a feature, whose body is in the recording's byte order, and applies what it says of the events. */
void decoder_add_feature(struct decoder *decoder, enum feature feature, const void *body, size_t size);

/* Takes in an ATTR, FEATURE or EVENT_UPDATE record, and passes over others. */
[[nodiscard]] struct error *decoder_apply(struct decoder *decoder, const struct record *record);

/* False for the records that decoder_apply() passes over. */
bool decoder_is_changed_by(const struct decoder *decoder, const struct record *record);

uint32_t decoder_look_up_id(const struct decoder *decoder, uint64_t id);

/* The event with this id, or NO_INDEX. */
static inline uint32_t decoder_event_of_id(const struct decoder *decoder, uint64_t id)
{
	const struct u64_entry *cached = &decoder->id_cache[id % ID_CACHE_SIZE];
	return LIKELY(cached->key == id) ? (uint32_t)cached->value : decoder_look_up_id(decoder, id);
}

/* Sets the fields that the header alone gives. One by one: copying a structure just built stalls the processor. */
static inline void record_start(struct record *record, const uint8_t *bytes)
{
	record->bytes = bytes;
	record->time = 0;
	record->type = load_u32(bytes + offsetof(struct perf_event_header, type));
	record->misc = load_u16(bytes + offsetof(struct perf_event_header, misc));
	record->size = load_u16(bytes + offsetof(struct perf_event_header, size));
	record->event = record->payload_size = 0;
}

static inline struct record record_at(const uint8_t *bytes)
{
	struct record record;
	record_start(&record, bytes);
	return record;
}

/* Where the record has its event's id, or 0. */
static inline size_t decoder_id_offset(const struct decoder *decoder, const struct record *record)
{
	if (record->type == RECORD_SAMPLE)
		return decoder->sample_id_offset + sizeof(uint64_t) <= record->size ? decoder->sample_id_offset : 0;
	size_t distance = decoder->trailer_id_distance;
	return distance && distance + RECORD_HEADER_SIZE <= record->size ? record->size - distance : 0;
}

bool decoder_complete_other(const struct decoder *decoder, struct record *record);

/* Sets `event` and `time` of a whole record. False when it is malformed. */
static inline bool decoder_complete(const struct decoder *decoder, struct record *record)
{
	if (UNLIKELY(record->type != RECORD_SAMPLE))
		return decoder_complete_other(decoder, record);
	const struct event_list *events = &decoder->recording->events;
	size_t id_offset = decoder_id_offset(decoder, record);
	uint32_t event = id_offset ? decoder_event_of_id(decoder, load_u64(record->bytes + id_offset)) : 0;
	if (UNLIKELY(event >= events->count))
		return false;
	const struct event_layout *layout = &events->items[event].layout;
	if (UNLIKELY(record->size < layout->sample_fixed_size))
		return false;
	record->event = event;
	uint64_t time = layout->sample_time_offset ? load_u64(record->bytes + layout->sample_time_offset) : 0;
	record->time = time == UINT64_MAX ? 0 : time;
	return true;
}
