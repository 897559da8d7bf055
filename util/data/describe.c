#include "describe.h"

enum { PORTABLE_ATTR_SIZE = 128 };

uint32_t describe_attr_size(const struct event *events, size_t count)
{
	uint32_t size = PORTABLE_ATTR_SIZE;
	for (const struct event *event = events; event < events + count; event++)
		for (uint32_t at = size; at < event->attr_size; at++)
			if (event->attr_bytes[at])
				size = ALIGN_UP(event->attr_size, sizeof(uint64_t));
	return size;
}

void describe_attr(struct outbuf *out, const struct event *event, uint32_t attr_size)
{
	char *attr = outbuf_reserve(out, attr_size);
	memset(attr, 0, attr_size);
	memcpy(attr, event->attr_bytes, MIN(attr_size, event->attr_size));
	memcpy(attr, &event->attr, MIN(attr_size, sizeof(event->attr)));
	store_u32(attr + offsetof(struct perf_event_attr, size), attr_size);
	out->size += attr_size;
}

static void write_u32(struct outbuf *out, size_t value)
{
	uint32_t narrow = (uint32_t)value;
	outbuf_write(out, &narrow, sizeof(narrow));
}

static void describe_groups(struct features *features, const struct event_list *events)
{
	CLEANUP(outbuf_release) struct outbuf body = {};
	uint32_t count = 0;
	write_u32(&body, count);
	VEC_FOR_EACH (event, events) {
		if (event->member_count < 2)
			continue;
		feature_write_string(&body, event->group_name ?: ANONYMOUS_GROUP);
		write_u32(&body, (size_t)(event - events->items));
		write_u32(&body, event->member_count);
		store_u32(body.data, ++count);
	}
	if (count)
		features_set(features, FEATURE_GROUP_DESC, body.data, body.size);
}

void describe_events(struct features *features, const struct event_list *events)
{
	CLEANUP(outbuf_release) struct outbuf body = {};
	uint32_t attr_size = describe_attr_size(events->items, events->count);
	write_u32(&body, events->count);
	write_u32(&body, attr_size);
	VEC_FOR_EACH (event, events) {
		describe_attr(&body, event, attr_size);
		write_u32(&body, event->ids.count);
		feature_write_string(&body, event->name);
		outbuf_write(&body, event->ids.items, event->ids.count * sizeof(uint64_t));
	}
	features_set(features, FEATURE_EVENT_DESC, body.data, body.size);
	describe_groups(features, events);
}
