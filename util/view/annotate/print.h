/* print: an annotation in perf's --stdio or --stdio2 layout. */
#pragma once

#include "view/annotate.h"

/* Events that are shown side by side. */
struct event_columns {
	VEC(uint32_t) events;
	char *title; /* safe to print */
};

void print_annotation(const struct profile *profile, const struct annotation *annotation,
		      const struct event_columns *columns, const struct annotate_style *style, struct outbuf *out);
