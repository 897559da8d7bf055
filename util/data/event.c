#include "format.h"

#include <inttypes.h>
#include <linux/hw_breakpoint.h>

#define NAME_AT(names, index) ((index) < ARRAY_SIZE(names) ? (names)[index] : nullptr)

static const char *hardware_name(uint64_t config)
{
	static const char *const names[] = {
		"cycles",	 "instructions", "cache-references",	    "cache-misses",	      "branches",
		"branch-misses", "bus-cycles",	 "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"
	};
	return NAME_AT(names, config & PERF_HW_EVENT_MASK) ?: "unknown-hardware";
}

static const char *software_name(uint64_t config)
{
	static const char *const names[] = { "cpu-clock",	 "task-clock",	 "page-faults",	 "context-switches",
					     "cpu-migrations",	 "minor-faults", "major-faults", "alignment-faults",
					     "emulation-faults", "dummy",	 "bpf-output",	 "cgroup-switches" };
	return NAME_AT(names, config) ?: "unknown-software";
}

static void write_cache_name(struct outbuf *name, uint64_t config)
{
	static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node" };
	static const char *const accesses[] = { "loads", "stores", "prefetches" };
	static const char *const misses[] = { "load-misses", "store-misses", "prefetch-misses" };
	uint8_t level = (uint8_t)config, operation = (uint8_t)(config >> 8), missed = (uint8_t)(config >> 16);
	const char *cache = NAME_AT(caches, level);
	const char *what = missed ? NAME_AT(misses, operation) : NAME_AT(accesses, operation);
	if (cache && what)
		outbuf_printf(name, "%s-%s", cache, what);
	else
		outbuf_string(name, "unknown-cache");
}

static void write_modifiers(struct outbuf *name, const struct perf_event_attr *attr)
{
	outbuf_char(name, ':');
	size_t bare_size = name->size;
	if (attr->exclude_kernel || attr->exclude_user || attr->exclude_hv) {
		outbuf_fill(name, 'k', !attr->exclude_kernel);
		outbuf_fill(name, 'u', !attr->exclude_user);
		outbuf_fill(name, 'h', !attr->exclude_hv);
	}
	outbuf_fill(name, 'p', attr->precise_ip);
	outbuf_fill(name, 'G', attr->exclude_host && !attr->exclude_guest);
	if (name->size == bare_size)
		name->size--;
}

static char *derive_name(const struct perf_event_attr *attr)
{
	CLEANUP(outbuf_release) struct outbuf name = {};
	uint64_t config = attr->config;
	switch (attr->type) {
	case PERF_TYPE_HARDWARE:
		outbuf_string(&name, hardware_name(config));
		break;
	case PERF_TYPE_SOFTWARE:
		outbuf_string(&name, software_name(config));
		break;
	case PERF_TYPE_HW_CACHE:
		write_cache_name(&name, config);
		break;
	case PERF_TYPE_RAW:
		outbuf_printf(&name, "raw 0x%" PRIx64, config);
		break;
	case PERF_TYPE_BREAKPOINT:
		outbuf_printf(&name, "mem:0x%" PRIx64 ":", (uint64_t)attr->bp_addr);
		outbuf_fill(&name, 'r', !!(attr->bp_type & HW_BREAKPOINT_R));
		outbuf_fill(&name, 'w', !!(attr->bp_type & HW_BREAKPOINT_W));
		outbuf_fill(&name, 'x', !!(attr->bp_type & HW_BREAKPOINT_X));
		break;
	case PERF_TYPE_TRACEPOINT:
		return xstrdup("unknown tracepoint");
	default:
		return xasprintf("unknown attr type: %" PRIu32, attr->type);
	}
	write_modifiers(&name, attr);
	return xstrdup(outbuf_text(&name));
}

static struct event_layout layout_of(const struct perf_event_attr *attr)
{
	uint64_t fields = attr->sample_type;
	uint64_t trailer = attr->sample_id_all ? fields & TRAILER_FIELDS : 0;
	struct event_layout layout = {
		.sample_fixed_size = RECORD_HEADER_SIZE + fields_size(fields & SAMPLE_FIXED_FIELDS),
		.trailer_size = fields_size(trailer),
		.user_regs_size = fields_size(attr->sample_regs_user),
	};
	if (fields & PERF_SAMPLE_TIME)
		layout.sample_time_offset =
			RECORD_HEADER_SIZE +
			fields_size(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID));
	if (trailer & PERF_SAMPLE_TIME)
		layout.trailer_time_distance = fields_size(trailer & ~(uint64_t)PERF_SAMPLE_TID);
	return layout;
}

struct event *event_list_add(struct event_list *events, const void *attr, uint32_t attr_size, const char *name)
{
	struct event *event = VEC_ADD(events);
	*event = (struct event){
		.attr_bytes = xmemdup(attr, attr_size),
		.attr_size = attr_size,
		.leader = (uint32_t)events->count - 1,
	};
	memcpy(&event->attr, attr, MIN(attr_size, sizeof(event->attr)));
	event->layout = layout_of(&event->attr);
	event->name = name ? xstrdup(name) : derive_name(&event->attr);
	return event;
}

void event_list_release(struct event_list *events)
{
	VEC_FOR_EACH (event, events) {
		free(event->attr_bytes);
		free(event->name);
		free(event->group_name);
		VEC_RELEASE(&event->ids);
	}
	VEC_RELEASE(events);
}

void event_rename(struct event *event, const char *name)
{
	if (text_equal(event->name, name))
		return;
	free(event->name);
	event->name = xstrdup(name);
}

bool event_list_defers_callchains(const struct event_list *events)
{
	VEC_FOR_EACH (event, events)
		if (load_u64((const uint8_t *)&event->attr + ATTR_FLAGS_OFFSET) >> ATTR_DEFER_CALLCHAIN & 1)
			return true;
	return false;
}
