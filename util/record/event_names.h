/* event_names: the events that have the same name on every machine. */
#pragma once

#include "base/outbuf.h"

#include <linux/perf_event.h>

struct named_event {
	const char *name, *alias; /* `alias` may be null */
	uint32_t type;
	uint64_t config;
};

/* The hardware and software events. Ends with a null name. */
extern const struct named_event named_events[];

/* Sets the type and config for one of those, or for a cache event such as L1-dcache-load-misses. */
bool event_name_resolve(const char *name, struct perf_event_attr *attr);

/* Gives the cache events one by one, from index 0 until it returns false. Appends the name. */
bool cache_event_at(unsigned index, struct outbuf *name_ret, uint64_t *config_ret);
