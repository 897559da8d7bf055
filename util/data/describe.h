/* describe: a recording's events in the forms in which the writer stores them. */
#pragma once

#include "format.h"

/* One size for all attrs: the one that every supported perf reads, unless that would drop a field in use. */
uint32_t describe_attr_size(const struct event *events, size_t count);

void describe_attr(struct outbuf *out, const struct event *event, uint32_t attr_size);

/* Sets EVENT_DESC, and GROUP_DESC if there are groups. */
void describe_events(struct features *features, const struct event_list *events);
