/* list: the events that this machine offers. */
#pragma once

#include "base/outbuf.h"

struct list_options {
	char **filters; /* Null-terminated: "hw", "sw", "cache", "pmu", or patterns of names. None: everything */
	bool names_only;
};

[[nodiscard]] struct error *list_events(const struct list_options *options, struct outbuf *out);
