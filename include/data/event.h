/* event: what was measured. One per attr of a recording. */
#pragma once

#include "base/alloc.h"

#include <linux/perf_event.h>

/* Where an event's records keep their fields, worked out once from its attr. */
struct event_layout {
	uint16_t sample_fixed_size; /* the header and the fields up to PERIOD */
	uint16_t sample_time_offset; /* 0 when samples have no time */
	uint16_t trailer_size; /* of other kernel records */
	uint16_t trailer_time_distance; /* back from their end; 0 when they have no time */
	uint16_t user_regs_size;
};

struct event {
	struct event_layout layout;
	struct perf_event_attr attr; /* zero-filled or cut to this machine's size */
	uint8_t *attr_bytes; /* the attr whole, as long as it was recorded, in native order */
	uint32_t attr_size;
	char *name; /* never null: from the recording, or else derived from the attr as perf would */
	VEC(uint64_t) ids;
	uint32_t leader; /* index of its group's leader; its own if it stands alone */
	uint32_t member_count; /* of the group that it leads, itself included; otherwise 0 */
	char *group_name; /* or null */
};

/* Events keep their index. A pipe may add more as it is read, which moves `items`. All zeros is empty. */
struct event_list {
	struct event *items;
	size_t count, capacity;
};

/* Appends an event with a copy of the attr (`attr_size` bytes) and of `name`, which may be null.
 * The attr must be final, since the layout follows from it. */
struct event *event_list_add(struct event_list *events, const void *attr, uint32_t attr_size, const char *name);
void event_list_release(struct event_list *events);

/* A copy of `name` replaces the event's own. */
void event_rename(struct event *event, const char *name);

/* Bits of an attr's word of flags that the system's header may lack. */
enum { ATTR_FLAGS_OFFSET = 40, ATTR_DEFER_CALLCHAIN = 38, ATTR_DEFER_OUTPUT = 39 };
bool event_list_defers_callchains(const struct event_list *events);

typedef void attr_visitor(void *context, const char *name, const char *value);

/* Shows `function` the attr's fields that are in use, named and spelled as perf prints them. */
void event_attr_visit(const struct event *event, attr_visitor *function, void *context);

/* The software event that only carries mapping and task records. */
static inline bool event_is_dummy(const struct event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}
