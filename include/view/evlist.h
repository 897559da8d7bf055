/* evlist: the events of a recording, one line each. */
#pragma once

#include "data/reader.h"

struct evlist_options {
	struct reader_options input;
	bool attrs, frequency, groups;
};

[[nodiscard]] struct error *evlist_print(const struct evlist_options *options, struct outbuf *out);

/* "NAME{leader,member}" for the group that this event leads. */
void evlist_write_group(const struct event *leader, struct outbuf *out);
