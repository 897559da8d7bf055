/* time_filter: the --time option. */
#pragma once

#include "replay/replay.h"

/* Both ends are included. All zeros is empty. */
struct time_ranges {
	struct time_span *items;
	size_t count, capacity;
};

/* Percentages are of the recording's span, which `replay` is asked for. */
[[nodiscard]] struct error *time_ranges_parse(const char *text, struct replay *replay, struct time_ranges *ret);
