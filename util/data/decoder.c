#include "decoder.h"

#include "swap.h"

#include <inttypes.h>

void decoder_release(struct decoder *decoder)
{
	u64_map_release(&decoder->event_of_id);
}

uint32_t decoder_look_up_id(const struct decoder *decoder, uint64_t id)
{
	const uint64_t *event = u64_map_find(&decoder->event_of_id, id);
	return event ? (uint32_t)*event : NO_INDEX;
}

bool decoder_complete_other(const struct decoder *decoder, struct record *record)
{
	const struct event_list *events = &decoder->recording->events;
	if (!record_is_well_formed(record))
		return false;
	if (record_is_from_tool(record))
		return true;
	if (!events->count)
		return false;
	size_t id_offset = decoder_id_offset(decoder, record);
	uint32_t event = id_offset ? decoder_event_of_id(decoder, load_u64(record->bytes + id_offset)) : 0;
	/* Tools that made up a record have not always given it a trailer. */
	if (event == NO_INDEX)
		return true;
	const struct event_layout *layout = &events->items[event].layout;
	record->event = event;
	if (layout->trailer_time_distance && record->size >= RECORD_HEADER_SIZE + layout->trailer_size) {
		uint64_t time = load_u64(record->bytes + record->size - layout->trailer_time_distance);
		record->time = time == UINT64_MAX ? 0 : time;
	}
	return true;
}

static uint16_t sample_id_offset(const struct perf_event_attr *attr)
{
	uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	if (attr->sample_type & PERF_SAMPLE_IDENTIFIER)
		return RECORD_HEADER_SIZE;
	return attr->sample_type & PERF_SAMPLE_ID ? RECORD_HEADER_SIZE + fields_size(attr->sample_type & before) : 0;
}

static uint16_t trailer_id_distance(const struct perf_event_attr *attr)
{
	uint64_t from_id_on = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
	if (!attr->sample_id_all)
		return 0;
	if (attr->sample_type & PERF_SAMPLE_IDENTIFIER)
		return sizeof(uint64_t);
	return attr->sample_type & PERF_SAMPLE_ID ? fields_size(attr->sample_type & from_id_on) : 0;
}

static struct error *check_event(const struct event *event, const struct event *first)
{
	const struct perf_event_attr *attr = &event->attr;
	uint64_t unknown_fields = attr->sample_type & ~SAMPLE_KNOWN_FIELDS;
	uint64_t unknown_counts = attr->sample_type & PERF_SAMPLE_READ ? attr->read_format & ~READ_KNOWN_FIELDS : 0;
	if (unknown_fields || unknown_counts)
		return error_new(ERROR_UNSUPPORTED,
				 "its samples have fields that this version does not know (%s bits %#" PRIx64 ")",
				 unknown_fields ? "sample_type" : "read_format", unknown_fields ?: unknown_counts);
	if (sample_id_offset(attr) != sample_id_offset(&first->attr) ||
	    trailer_id_distance(attr) != trailer_id_distance(&first->attr))
		return error_new(ERROR_CORRUPT,
				 "its events disagree on where a record says which of them it belongs to");
	return nullptr;
}

struct error *decoder_add_event(struct decoder *decoder, const uint8_t *attr, uint32_t attr_size, const uint8_t *ids,
				size_t id_count)
{
	struct event_list *events = &decoder->recording->events;
	if (events->count == MAX_EVENTS)
		return error_new(ERROR_LIMIT, "it has more than %d events", MAX_EVENTS);
	if (id_count > MAX_EVENT_IDS - decoder->id_count)
		return error_new(ERROR_LIMIT, "it has more than %d event ids", MAX_EVENT_IDS);
	decoder->id_count += id_count;
	struct event *event = event_list_add(events, attr, attr_size, nullptr);
	TRY(check_event(event, &events->items[0]));
	for (size_t i = 0; i < id_count; i++) {
		uint64_t id = load_u64(ids + i * sizeof(id));
		VEC_PUSH(&event->ids, id);
		uint64_t owner = *u64_map_ensure(&decoder->event_of_id, id, id ? events->count - 1 : 0);
		decoder->id_cache[id % ID_CACHE_SIZE] = (struct u64_entry){ id, owner };
	}
	u64_map_ensure(&decoder->event_of_id, 0, 0);
	if (events->count > 1) {
		decoder->sample_id_offset = sample_id_offset(&event->attr);
		decoder->trailer_id_distance = trailer_id_distance(&event->attr);
	}
	return nullptr;
}

static void apply_event_names(struct decoder *decoder, struct cursor body)
{
	struct event_list *events = &decoder->recording->events;
	uint32_t count = cursor_u32(&body), attr_size = cursor_u32(&body);
	for (uint32_t index = 0; index < MIN(count, events->count); index++) {
		cursor_bytes(&body, attr_size);
		uint32_t id_count = cursor_u32(&body);
		const char *name = feature_read_string(&body);
		cursor_array(&body, id_count, sizeof(uint64_t));
		if (body.overrun)
			return;
		if (*name)
			event_rename(&events->items[index], name);
	}
}

static void apply_groups(struct event_list *events, struct cursor body)
{
	uint64_t next_free = 0;
	for (uint32_t count = cursor_u32(&body); count; count--) {
		const char *name = feature_read_string(&body);
		uint32_t leader = cursor_u32(&body), member_count = cursor_u32(&body);
		if (body.overrun || !member_count || leader < next_free ||
		    (uint64_t)leader + member_count > events->count)
			return;
		next_free = (uint64_t)leader + member_count;
		for (uint32_t member = leader; member < next_free; member++) {
			events->items[member].leader = leader;
			events->items[member].member_count = member == leader ? member_count : 0;
		}
		free(events->items[leader].group_name);
		events->items[leader].group_name = text_equal(name, ANONYMOUS_GROUP) ? nullptr : xstrdup(name);
	}
}

void decoder_add_feature(struct decoder *decoder, enum feature feature, const void *body, size_t size)
{
	struct recording *recording = decoder->recording;
	bool repeated = features_has(&recording->features, feature);
	/* The first one stands, so that a pointer into it stays good while the rest of a pipe is read. */
	if (repeated)
		return;
	features_set(&recording->features, feature, body, size);
	if (recording->swapped)
		swap_feature(&recording->features, feature);
	if (feature == FEATURE_EVENT_DESC)
		apply_event_names(decoder, features_cursor(&recording->features, feature));
	if (feature == FEATURE_GROUP_DESC)
		apply_groups(&recording->events, features_cursor(&recording->features, feature));
}

static struct error *apply_attr(struct decoder *decoder, struct cursor body)
{
	uint32_t size = load_u32(body.pos + offsetof(struct perf_event_attr, size)) ?: PERF_ATTR_SIZE_VER0;
	const uint8_t *attr = cursor_bytes(&body, size);
	if (!attr || size < PERF_ATTR_SIZE_VER0 || size > MAX_ATTR_SIZE)
		return error_new(ERROR_CORRUPT, "an event's attr claims %" PRIu32 " bytes", size);
	return decoder_add_event(decoder, attr, size, body.pos, cursor_left(&body) / sizeof(uint64_t));
}

static void apply_feature(struct decoder *decoder, struct cursor body)
{
	uint64_t feature = cursor_u64(&body);
	bool is_flag = feature == FEATURE_BRANCH_STACK || feature == FEATURE_STAT;
	/* perf ends its features with an empty one, whose number depends on its version. */
	if (feature && feature < FEATURE_LIMIT && (cursor_left(&body) || is_flag))
		decoder_add_feature(decoder, (enum feature)feature, body.pos, cursor_left(&body));
}

static void apply_update(struct decoder *decoder, struct cursor body)
{
	cursor_u64(&body); /* EVENT_UPDATE_NAME */
	uint32_t event = decoder_event_of_id(decoder, cursor_u64(&body));
	const char *name = cursor_string(&body);
	if (*name && event < decoder->recording->events.count)
		event_rename(&decoder->recording->events.items[event], name);
}

bool decoder_is_changed_by(const struct decoder *decoder, const struct record *record)
{
	if (record->type == RECORD_EVENT_UPDATE) {
		struct cursor body = record_body(record);
		return cursor_u64(&body) == EVENT_UPDATE_NAME;
	}
	return record->type == RECORD_FEATURE || (record->type == RECORD_ATTR && decoder->recording->pipe_mode);
}

struct error *decoder_apply(struct decoder *decoder, const struct record *record)
{
	if (!decoder_is_changed_by(decoder, record))
		return nullptr;
	if (record->type == RECORD_ATTR)
		return apply_attr(decoder, record_body(record));
	if (record->type == RECORD_FEATURE)
		apply_feature(decoder, record_body(record));
	if (record->type == RECORD_EVENT_UPDATE)
		apply_update(decoder, record_body(record));
	return nullptr;
}
